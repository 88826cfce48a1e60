// The extent of each function that has an unwind table. In a stripped file, nothing else tells
// where one function ends and the next begins.
#pragma once

#include "host/binary/elf_file.h"

struct code_span {
	uint64_t start, end;
};

VEC_DECLARE(code_spans, struct code_span);

// Appends the ranges of the file's .eh_frame, and sorts them all.
void frame_ranges_read(struct code_spans *spans, const struct elf_file *file);

static inline const struct code_span *code_spans_find(const struct code_spans *spans,
						      uint64_t address)
{
	size_t before = VEC_COUNT_UP_TO(spans, start, address);
	return before && address < spans->at[before - 1].end ? &spans->at[before - 1] : NULL;
}
