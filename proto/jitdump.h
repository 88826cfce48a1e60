// The jitdump format of Linux's perf, as far as both ends need it.
#pragma once

#include "sonde/buf.h"
#include "sonde/cursor.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_HEADER_BYTES 40
#define JITDUMP_RECORD_HEAD_BYTES 16
#define JIT_NAME_MAX_BYTES (16 * KIB)

enum {
	JITDUMP_LOAD,
	JITDUMP_MOVE
};

// Where the records begin in a dump of this machine's byte order, or 0 if this is none.
uint64_t jitdump_records_offset(struct cursor header);

// Appends the records that name code, without that code. `window` starts at a record, and the file
// has `file_bytes` from there. Gives the length of the whole records that it has passed, which may
// exceed the window's, and sets `is_damaged` if the next one makes no sense.
uint64_t jitdump_trim(struct cursor window, uint64_t file_bytes, struct buf *out, bool *is_damaged);
