// Finds the functions of stripped code that has no unwind entries either: they start where a call
// leads, or where a prologue is. One may be split in two, or a leaf joined to the one before.
#pragma once

#include "host/binary/frame_ranges.h"
#include "host/binary/symbols.h"

// Adds spans for the code between those that there are.
void function_starts_guess(struct code_spans *spans, const struct elf_file *file,
			   const struct symbols *symbols);
