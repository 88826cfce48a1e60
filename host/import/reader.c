#include "host/import/reader.h"

#include "host/import/sections.h"
#include "sonde/clock.h"
#include "sonde/io.h"

#define MAGIC_BYTES 8
#define PARTS_MAX 1024

// A pipe that is inherited may be non-blocking.
static bool read_patiently(int fd, struct buf *out, size_t most)
{
	while (!io_read_all(fd, out, most)) {
		if (!io_would_block())
			return false;
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
	}
	return true;
}

static struct err *open_failure(const char *path, int code)
{
	if (code != EACCES)
		return err_os(code, "read %s", path);
	return err_new(ERR_FAILED,
		       "cannot read %s: %s; perf makes its files private, so after 'sudo perf "
		       "record', give the recording to yourself with 'sudo chown -R'",
		       path, strerror(code));
}

// A file's sections follow its records, so one that comes through a pipe is stored first.
static struct err *spool(const struct reader *reader, struct source *source, struct buf *block)
{
	const char *dir = getenv("TMPDIR");
	dir = dir && *dir ? dir : "/tmp";
	SCOPED_FREE char *path = str_format("%s/sonde-import-XXXXXX", dir);
	SCOPED_FD int fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	do {
		if (fd < 0 || !io_write_all(fd, block->at, block->len))
			return err_new(ERR_FAILED,
				       "cannot store %s in %s: %s; name the file itself, or set "
				       "TMPDIR to a folder with room for it",
				       reader->name, dir, strerror(errno));
		block->len = 0;
		if (!read_patiently(source->fd, block, MIB))
			return err_os(errno, "read %s", reader->name);
	} while (block->len);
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
	if (fstat(fd, &status) != 0 || !read_patiently(fd, &head, PIPE_HEADER_BYTES))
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
	TRY(sections_check_header(reader, header_bytes));
	if (!is_regular)
		TRY(spool(reader, source, &head));
	return sections_read(reader, header_bytes, recording);
}

// Beside `data`, which has the header, each of the recorder's threads wrote records alone.
static struct err *folder_open(struct reader *reader, const char *path, struct recording *recording)
{
	struct stat status;
	SCOPED_FREE char *head = str_format("%s/data", path);
	int fd = io_open_regular(head, &status);
	if (fd < 0 && (errno == ENOENT || errno == EISDIR || errno == EINVAL))
		return err_new(ERR_FAILED,
			       "%s is a folder with no recording; give the file that 'perf record' "
			       "wrote",
			       path);
	if (fd < 0)
		return open_failure(head, errno);
	TRY(reader_adopt(reader, fd, path, recording));
	for (unsigned number = 0; number <= PARTS_MAX; number++) {
		SCOPED_FREE char *part = str_format("%s.%u", head, number);
		SCOPED_FD int part_fd = io_open_regular(part, &status);
		if (part_fd < 0 && errno == ENOENT)
			continue;
		if (part_fd < 0)
			return open_failure(part, errno);
		if (number == PARTS_MAX)
			return err_new(
				ERR_FAILED,
				"%s has more than the 1,024 parts that sonde imports; record "
				"without --threads",
				path);
		while (reader->sources.len <= number)
			VEC_PUSH(&reader->sources, { .fd = -1, .end = SOURCE_MISSING });
		VEC_PUSH(&reader->sources, { .fd = fd_take(&part_fd),
					     .swapped = reader->sources.at->swapped,
					     .left = SOURCE_TO_THE_END });
		reader->data_bytes += (uint64_t)status.st_size;
	}
	return NULL;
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
	if (fd < 0)
		return open_failure(name, errno);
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
