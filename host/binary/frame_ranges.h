// The extent of each function that has an unwind table. In a stripped file, nothing else tells
// where one function ends and the next begins.
#pragma once

#include "host/binary/elf_file.h"

struct code_span {
	uint64_t start, end;
	uint64_t entry; // its offset in .eh_frame; 0 if it has none
};

VEC_DECLARE(code_spans, struct code_span);

// Appends the ranges of the file's .eh_frame, and sorts them all. Gives the table's bytes.
struct cursor frame_ranges_read(struct code_spans *spans, const struct elf_file *file);

// A function's entry in .eh_frame, with what it shares with others.
struct frame_entry {
	uint64_t start, code_factor, return_column;
	int64_t data_factor;
	struct cursor common, own; // instructions
};

// False if the span has none, or one that is unusual, such as a signal frame's.
bool frame_entry_read(struct frame_entry *entry, const struct elf_file *file, struct cursor table,
		      const struct code_span *span);

static inline const struct code_span *code_spans_find(const struct code_spans *spans,
						      uint64_t address)
{
	size_t before = VEC_COUNT_UP_TO(spans, start, address);
	return before && address < spans->at[before - 1].end ? &spans->at[before - 1] : NULL;
}
