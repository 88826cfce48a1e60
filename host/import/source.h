// The records of one file or pipe, in the order in which they were written, and decompressed.
#pragma once

#include <zstd.h>

#include "host/import/fields.h"
#include "sonde/buf.h"

#define SOURCE_TO_THE_END UINT64_MAX

enum source_end {
	SOURCE_OPEN,
	SOURCE_WHOLE,
	SOURCE_CUT,	   // within a record, or before the size that the header states
	SOURCE_DAMAGED,	   // no record starts where one should
	SOURCE_UNREADABLE, // `failure` is the errno
	SOURCE_MISSING,	   // a part of a folder that has later ones
};

struct window {
	struct buf bytes;
	size_t at;
};

// Set `fd`, `swapped` and `left`, and zero the rest. It reads on from where `fd` stands.
struct source {
	int fd; // owned
	bool swapped;
	uint64_t left;	 // bytes that are yet to be read
	uint64_t passed; // bytes up to the end of the last whole record
	enum source_end end;
	int failure;
	struct window stored, plain;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed;
	bool inflating;
};

void source_deinit(struct source *source);

// The record lasts until the next call, and its bytes may be changed. False at the end, which `end`
// then describes.
bool source_next(struct source *source, struct record *record);
