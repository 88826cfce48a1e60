// What a line table says about an address: the function, and each one inlined into it there.
#pragma once

#include "sonde/vec.h"

// Those whose names do not show which language they are of.
enum language {
	LANGUAGE_OTHER,
	LANGUAGE_ADA,
	LANGUAGE_C,
	LANGUAGE_GO,
};

// The strings last as long as the table that they came from. Any of them may be NULL.
struct source_frame {
	const char *name;    // mangled, where the language has that
	const char *closure; // "{closure#1}", for one of Rust's, whose symbol may have no number
	const char *file, *function_file;
	uint32_t line, function_line;
	uint32_t ordinal;	 // from 2, among closures with the same name, file and line; else 0
	const void *declaration; // its DIE, if that lacks a file; see function_lines.h
	enum language language;
	bool name_is_best; // better than the symbol's, as in Fortran
};

// Outermost first. An outer frame's file and line are those of its call.
VEC_DECLARE(source_frames, struct source_frame);
