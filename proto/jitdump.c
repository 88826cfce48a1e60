#include "proto/jitdump.h"

#define LOAD_FIELDS_BYTES 40
#define MOVE_FIELDS_BYTES 48
#define PADDING_MAX_BYTES 16

uint64_t jitdump_records_offset(struct cursor header)
{
	bool is_dump = header.left >= JITDUMP_HEADER_BYTES && cursor_u32(&header) == JITDUMP_MAGIC;
	cursor_u32(&header);
	uint32_t offset = cursor_u32(&header);
	return is_dump && offset >= JITDUMP_HEADER_BYTES ? offset : 0;
}

// How much of a load's body names its code, or 0 if its parts do not add up.
static size_t load_kept_bytes(struct cursor body, uint64_t body_bytes)
{
	cursor_take(&body, LOAD_FIELDS_BYTES - 2 * sizeof(uint64_t));
	uint64_t code_bytes = cursor_u64(&body);
	cursor_u64(&body);
	const char *name = cursor_string(&body);
	if (!name)
		return 0;
	size_t kept = LOAD_FIELDS_BYTES + strlen(name) + 1;
	// Some runtimes leave the code out.
	uint64_t rest = body_bytes - kept;
	return rest <= PADDING_MAX_BYTES || rest - code_bytes <= PADDING_MAX_BYTES ? kept : 0;
}

uint64_t jitdump_trim(struct cursor window, uint64_t file_bytes, struct buf *out, bool *is_damaged)
{
	uint64_t passed = 0;
	while (passed + JITDUMP_RECORD_HEAD_BYTES <= window.left) {
		struct cursor in = cursor_over(window.at + passed, window.left - (size_t)passed);
		uint32_t head[2];
		cursor_copy(&in, head, sizeof(head));
		uint64_t time_ns = cursor_u64(&in);
		uint32_t kind = head[0];
		uint32_t bytes = head[1];
		size_t body_bytes = bytes - JITDUMP_RECORD_HEAD_BYTES;
		*is_damaged = bytes < JITDUMP_RECORD_HEAD_BYTES;
		if (*is_damaged || passed + bytes > file_bytes || (passed && body_bytes > in.left))
			break;
		if (kind <= JITDUMP_MOVE) {
			in.left = MIN(in.left, body_bytes);
			size_t kept = kind == JITDUMP_LOAD ? load_kept_bytes(in, body_bytes)
							   : MIN(in.left, MOVE_FIELDS_BYTES);
			*is_damaged = !kept;
			if (*is_damaged)
				break;
			head[1] = (uint32_t)(JITDUMP_RECORD_HEAD_BYTES + kept);
			buf_put(out, head, sizeof(head));
			buf_put(out, &time_ns, sizeof(time_ns));
			buf_put(out, in.at, kept);
		}
		passed += bytes;
	}
	return passed;
}
