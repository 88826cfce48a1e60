#include "host/import/reader.h"

#include "host/base/fs.h"
#include "sonde/clock.h"

#define MAGIC_BYTES 8
#define PIPE_HEADER_BYTES 16
#define PLAIN_HEADER_BYTES 72 // the oldest have no optional sections
#define FILE_HEADER_BYTES 104
#define SECTION_ENTRY_BYTES 16
#define SECTION_MAX_BYTES (64 * MIB)
#define ATTR_MAX_BYTES (4 * KIB)
#define PARTS_MAX 1024

struct file {
	int fd;
	uint64_t base, bytes; // where the header starts, and how much follows
	bool swapped;
};

struct section {
	uint64_t offset, bytes;
};

static struct section section_parse(struct fields *fields)
{
	uint64_t offset = fields_u64(fields);
	return (struct section){ offset, fields_u64(fields) };
}

// The result has failed if the section lies outside the file.
static struct fields section_read(const struct file *file, struct section section, struct buf *room)
{
	size_t len = (size_t)section.bytes;
	bool is_read = section.offset <= file->bytes &&
		       section.bytes <= MIN(file->bytes - section.offset, SECTION_MAX_BYTES) &&
		       pread(file->fd, buf_room(room, len), len,
			     (off_t)(file->base + section.offset)) == (ssize_t)len;
	return (struct fields){ is_read ? cursor_over(room->at, len)
					: (struct cursor){ .failed = true },
				file->swapped };
}

static struct err *header_damaged(const struct reader *reader, const char *part)
{
	return err_new(ERR_FAILED,
		       "%s is cut short or damaged in its %s, without which no sample can be read; "
		       "copy or record it again",
		       reader->name, part);
}

static struct err *events_read(const struct reader *reader, const struct file *file,
			       uint64_t entry_bytes, struct section section,
			       struct recorded_events *events)
{
	SCOPED_BUF struct buf table_room = { 0 };
	SCOPED_BUF struct buf ids_room = { 0 };
	struct fields table = section_read(file, section, &table_room);
	if (entry_bytes < PERF_ATTR_SIZE_VER0 + SECTION_ENTRY_BYTES ||
	    entry_bytes > ATTR_MAX_BYTES || table.in.left < entry_bytes)
		return header_damaged(reader, "list of events");
	while (table.in.left >= entry_bytes) {
		struct fields attr = fields_take(&table, entry_bytes - SECTION_ENTRY_BYTES);
		struct fields ids = section_read(file, section_parse(&table), &ids_room);
		if (!recorded_events_add(events, attr, ids))
			return err_new(ERR_FAILED,
				       "%s has more than the 1,024 events or 4 million counters "
				       "that sonde imports; record fewer",
				       reader->name);
	}
	return NULL;
}

// The bits are in an array of the writer's longs. With 32-bit big-endian ones, the first comes out
// as the upper half; the host name, which perf always writes, shows whether it did.
static uint64_t feature_bits(struct fields header)
{
	uint64_t bits = fields_u64(&header);
	bool is_narrow = fields_are_big_endian(header) && !(bits >> FEATURE_HOSTNAME & 1) &&
			 bits >> 32 >> FEATURE_HOSTNAME & 1;
	return is_narrow ? bits >> 32 : bits;
}

static void features_read(struct reader *reader, const struct file *file, uint64_t bits,
			  uint64_t table_offset, struct recording *recording)
{
	SCOPED_BUF struct buf room = { 0 };
	for (; bits; bits &= bits - 1, table_offset += SECTION_ENTRY_BYTES) {
		unsigned feature = (unsigned)__builtin_ctzll(bits);
		if (!feature_name(feature))
			continue;
		struct fields entry = section_read(
			file, (struct section){ table_offset, SECTION_ENTRY_BYTES }, &room);
		struct fields section = section_read(file, section_parse(&entry), &room);
		if (entry.in.failed || section.in.failed ||
		    (section.in.left && !recording_take_feature(recording, feature, section)))
			str_vec_add(&reader->lacking, feature_name(feature));
	}
}

static struct err *file_read(struct reader *reader, struct source *source, uint64_t header_bytes,
			     struct recording *recording)
{
	SCOPED_BUF struct buf room = { 0 };
	struct stat status;
	off_t at = lseek(source->fd, 0, SEEK_CUR);
	if (at < PIPE_HEADER_BYTES || fstat(source->fd, &status) != 0 || status.st_size < at)
		return err_os(errno, "read %s", reader->name);
	struct file file = { source->fd, (uint64_t)at - PIPE_HEADER_BYTES,
			     (uint64_t)(status.st_size - at) + PIPE_HEADER_BYTES, source->swapped };
	struct fields header = section_read(
		&file, (struct section){ 0, MIN(header_bytes, FILE_HEADER_BYTES) }, &room);
	fields_take(&header, PIPE_HEADER_BYTES);
	uint64_t entry_bytes = fields_u64(&header);
	struct section attrs = section_parse(&header);
	struct section data = section_parse(&header);
	section_parse(&header); // names of event types, which perf no longer writes
	if (header.in.failed || data.offset < header_bytes || data.offset > file.bytes)
		return header_damaged(reader, "header");
	TRY(events_read(reader, &file, entry_bytes, attrs, &recording->events));

	uint64_t present = file.bytes - data.offset;
	reader->is_unfinished = !data.bytes;
	reader->data_start = data.offset;
	reader->data_bytes = data.bytes ? MIN(data.bytes, present) : present;
	source->left = data.bytes ? MIN(data.bytes, present + 1) : SOURCE_TO_THE_END;
	if (data.bytes && data.bytes <= present)
		features_read(reader, &file, feature_bits(header), data.offset + data.bytes,
			      recording);
	return lseek(source->fd, (off_t)(file.base + data.offset), SEEK_SET) < 0
		       ? err_os(errno, "read %s", reader->name)
		       : NULL;
}

// A file's sections follow its records, so one that comes through a pipe is stored first.
static struct err *spool(const struct reader *reader, struct source *source, struct buf *block)
{
	const char *dir = getenv("TMPDIR");
	SCOPED(draft_deinit) struct draft draft = DRAFT_INIT;
	dir = dir && *dir ? dir : "/tmp";
	TRY(draft_open(&draft, dir));
	SCOPED_FD int fd = fd_take(&draft.fd);
	draft_deinit(&draft);
	while (block->len) {
		if (!io_write_all(fd, block->at, block->len))
			return err_new(ERR_FAILED,
				       "cannot store %s in %s: %s; name the file itself, or set "
				       "TMPDIR to a folder with room for it",
				       reader->name, dir, strerror(errno));
		block->len = 0;
		if (!io_read_all(source->fd, block, MIB))
			return err_os(errno, "read %s", reader->name);
	}
	lseek(fd, PIPE_HEADER_BYTES, SEEK_SET);
	fd_release(&source->fd);
	source->fd = fd_take(&fd);
	return NULL;
}

static struct err *not_a_recording(const struct reader *reader, const struct buf *head)
{
	static const struct {
		const char *magic, *tool;
	} packers[] = { { "\x1f\x8b", "gzip" },
			{ "\x28\xb5\x2f\xfd", "zstd" },
			{ "\xfd\x37zXZ", "xz" },
			{ "BZh", "bzip2" } };
	if (!head->len)
		return err_new(ERR_FAILED, "%s is empty; check that 'perf record' ran",
			       reader->name);
	ARRAY_EACH(packer, packers)
		if (head->len >= strlen(packer->magic) &&
		    !memcmp(head->at, packer->magic, strlen(packer->magic)))
			return err_new(ERR_FAILED,
				       "%s is no perf.data, but packed with %s; if it holds one, "
				       "run: %s -dc FILE | sonde import -",
				       reader->name, packer->tool, packer->tool);
	return err_new(ERR_FAILED, "%s is no perf.data; give the file that 'perf record' wrote",
		       reader->name);
}

static bool has_magic(const struct buf *head)
{
	static const char *const magics[] = { "PERFILE2", "2ELIFREP", "PERFFILE" };
	ARRAY_EACH(magic, magics)
		if (head->len >= MAGIC_BYTES && !memcmp(head->at, *magic, MAGIC_BYTES))
			return true;
	return false;
}

struct err *reader_adopt(struct reader *reader, int fd, const char *name,
			 struct recording *recording)
{
	SCOPED_BUF struct buf head = { 0 };
	struct stat status;
	reader->name = str_dup(name);
	VEC_PUSH(&reader->sources, { .fd = fd, .left = SOURCE_TO_THE_END });
	struct source *source = reader->sources.at;
	if (fstat(fd, &status) != 0 || !io_read_all(fd, &head, PIPE_HEADER_BYTES))
		return err_os(errno, "read %s", name);
	if (!has_magic(&head))
		return not_a_recording(reader, &head);
	// The oldest magic is the same in both byte orders, so the header's size has to tell.
	struct cursor size = cursor_over(head.at + MAGIC_BYTES, head.len - MAGIC_BYTES);
	uint64_t header_bytes = cursor_u64(&size);
	source->swapped = header_bytes > UINT32_MAX;
	header_bytes = source->swapped ? __builtin_bswap64(header_bytes) : header_bytes;
	bool is_regular = S_ISREG(status.st_mode);
	recording->written_by_ns = is_regular ? timespec_ns(status.st_mtim) : 0;
	if (header_bytes == PIPE_HEADER_BYTES) {
		reader->is_pipe = !is_regular;
		reader->data_start = PIPE_HEADER_BYTES;
		reader->data_bytes = is_regular ? (uint64_t)status.st_size - PIPE_HEADER_BYTES : 0;
		return NULL;
	}
	if (header_bytes < PLAIN_HEADER_BYTES || header_bytes > ATTR_MAX_BYTES)
		return header_damaged(reader, "header");
	if (!is_regular)
		TRY(spool(reader, source, &head));
	return file_read(reader, source, header_bytes, recording);
}

// Beside `data`, which has the header, each of the recorder's threads wrote records alone.
static struct err *folder_open(struct reader *reader, const char *path, struct recording *recording)
{
	struct stat status;
	SCOPED_FREE char *head = str_format("%s/data", path);
	int fd = io_open_regular(head, &status);
	if (fd < 0 && errno != EACCES)
		return err_new(ERR_FAILED,
			       "%s is a folder with no recording; give the file that 'perf record' "
			       "wrote",
			       path);
	if (fd < 0)
		return err_os(errno, "read %s", head);
	TRY(reader_adopt(reader, fd, path, recording));
	for (unsigned number = 0;; number++) {
		SCOPED_FREE char *part = str_format("%s.%u", head, number);
		SCOPED_FD int part_fd = io_open_regular(part, &status);
		if (part_fd < 0)
			return errno == ENOENT ? NULL : err_os(errno, "read %s", part);
		if (number == PARTS_MAX)
			return err_new(
				ERR_FAILED,
				"%s has more than the 1,024 parts that sonde imports; record "
				"without --threads",
				path);
		VEC_PUSH(&reader->sources, { .fd = fd_take(&part_fd),
					     .swapped = reader->sources.at->swapped,
					     .left = SOURCE_TO_THE_END });
		reader->data_bytes += (uint64_t)status.st_size;
	}
}

struct err *reader_open(struct reader *reader, const char *path, struct recording *recording)
{
	struct stat status;
	bool is_stdin = str_eq(path, "-");
	const char *name = is_stdin ? "the standard input" : path;
	if (!is_stdin && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return folder_open(reader, path, recording);
	SCOPED_FD int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 && errno == EACCES)
		return err_new(ERR_FAILED,
			       "cannot read %s: %s; perf makes its files private, so after 'sudo "
			       "perf record', give it to yourself with 'sudo chown'",
			       name, strerror(errno));
	if (fd < 0)
		return err_os(errno, "read %s", name);
	if (isatty(fd))
		return err_new(
			ERR_FAILED,
			"%s is a terminal; name a file, or pipe 'perf record -o -' into sonde",
			name);
	return reader_adopt(reader, fd_take(&fd), name, recording);
}

void reader_close(struct reader *reader)
{
	VEC_EACH(source, &reader->sources)
		source_deinit(source);
	VEC_FREE(&reader->sources);
	str_vec_deinit(&reader->lacking);
	free(reader->name);
	*reader = (struct reader){ 0 };
}

uint64_t reader_passed_bytes(const struct reader *reader)
{
	uint64_t bytes = 0;
	VEC_EACH(source, &reader->sources)
		bytes += source->passed;
	return bytes;
}
