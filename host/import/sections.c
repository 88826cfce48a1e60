#include "host/import/sections.h"

#include "sonde/io.h"

#define PLAIN_HEADER_BYTES 72 // the oldest have no optional sections
#define FILE_HEADER_BYTES 104
#define SECTION_ENTRY_BYTES 16
#define SECTION_MAX_BYTES (64 * MIB)
#define ATTR_MAX_BYTES (4 * KIB)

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

struct err *sections_check_header(const struct reader *reader, uint64_t header_bytes)
{
	return header_bytes < PLAIN_HEADER_BYTES || header_bytes > ATTR_MAX_BYTES
		       ? header_damaged(reader, "header")
		       : NULL;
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

struct err *sections_read(struct reader *reader, uint64_t header_bytes, struct recording *recording)
{
	SCOPED_BUF struct buf room = { 0 };
	struct source *source = reader->sources.at;
	struct stat status;
	off_t at = lseek(source->fd, 0, SEEK_CUR);
	if (at < 0 || fstat(source->fd, &status) != 0)
		return err_os(errno, "read %s", reader->name);
	if (at < PIPE_HEADER_BYTES || status.st_size < at)
		return header_damaged(reader, "header");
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
	reader->has_parts = feature_bits(header) >> FEATURE_FOLDER & 1;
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
