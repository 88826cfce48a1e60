// Where a function is in its source, if its DWARF does not say so: with line tables only, or for
// GCC's lambdas. Many such functions have one name, like Rust's {async_fn#0}.
//
// A function's line is the first that its own code has. Each unit has a DIE of its own for it, with
// what the optimizer left there, so DIEs of one name are one function if they share a line and
// column. Rust's closures and async functions are the exception: two of their DIEs in one unit are
// taken for two functions, and what they share for a macro's.
#pragma once

#include "host/binary/dwarf_names.h"

struct function_line {
	const char *file;
	uint32_t line, ordinal;
	uint32_t same_as; // 1 + the place of the one that stands for it; 0 if it does itself
};

// All zeros is empty.
struct function_lines {
	VEC(struct function_line) all;
	struct map by_die, by_position; // 1 + a place in `all`
};

struct die_scope;

// Takes in a unit, all of whose functions have been read.
void function_lines_add(struct function_lines *lines, struct dwarf_names *names,
			struct die_scope *unit);
void function_lines_deinit(struct function_lines *lines);

// Sets the frame's `function_file`, `function_line` and `ordinal`, if they can be told for its
// `declaration`. Each unit that is added can change them.
void function_lines_fill(const struct function_lines *lines, struct source_frame *frame);
