// A cursor over the numbers of a perf.data, which are in the byte order of the machine that wrote
// it.
#pragma once

#include "sonde/cursor.h"

struct fields {
	struct cursor in;
	bool swapped;
};

static inline uint16_t fields_u16(struct fields *fields)
{
	uint16_t value = cursor_u16(&fields->in);
	return fields->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t fields_u32(struct fields *fields)
{
	uint32_t value = cursor_u32(&fields->in);
	return fields->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t fields_u64(struct fields *fields)
{
	uint64_t value = cursor_u64(&fields->in);
	return fields->swapped ? __builtin_bswap64(value) : value;
}

// A field that is there only if `present`; otherwise 0.
static inline uint64_t fields_u64_if(struct fields *fields, bool present)
{
	return present ? fields_u64(fields) : 0;
}

static inline struct fields fields_take(struct fields *fields, uint64_t bytes)
{
	return (struct fields){ cursor_take(&fields->in, bytes), fields->swapped };
}

static inline struct fields fields_take_array(struct fields *fields, uint64_t count,
					      size_t item_bytes)
{
	return fields_take(fields,
			   count > fields->in.left / item_bytes ? UINT64_MAX : count * item_bytes);
}

// What is left as text, up to its first NUL and at most `most` bytes. The caller frees it.
static inline char *fields_text(struct fields fields, size_t most)
{
	return str_from(fields.in.at, MIN(fields.in.left, most));
}

static inline bool fields_are_big_endian(struct fields fields)
{
	return fields.swapped != (__BYTE_ORDER == __BIG_ENDIAN);
}

#define RECORD_HEADER_BYTES 8
#define BUILD_ID_FIELD_BYTES 20
#define KERNEL_PATH "[kernel.kallsyms]" // the name of one of its symbols may follow

// Types that perf adds to the kernel's, and the kernel's that older headers lack.
enum {
	RECORD_DEFERRED_CHAIN = 22,
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

struct record {
	uint32_t type;
	uint16_t misc;
	struct fields body;
};

// Reads a record's header, and gives the size that it states, which includes the header.
static inline size_t record_header_read(struct fields *fields, struct record *record)
{
	record->type = fields_u32(fields);
	record->misc = fields_u16(fields);
	return fields_u16(fields);
}
