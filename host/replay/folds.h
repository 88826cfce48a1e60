// Code that several functions of the source have in common, since a linker or a compiler found
// theirs identical and folded them into one. Aliases of one function are no such thing.
#pragma once

#include "host/binary/definitions.h"
#include "host/binary/demangle.h"

struct fold_member {
	const char *symbol;
	struct plain_name name;
	const void *definition; // may be NULL
};

struct fold {
	VEC(struct fold_member) members; // two or more
	enum language language;
	bool first_is_described; // the lines and inlined frames of the code are the first member's
	bool has_wrappers;	 // GCC then says of their calls too that they are the first's
};

// Of one binary. All zeros is empty.
struct folds {
	struct map by_start;
	struct definitions definitions;
	struct map small_symbols; // by name
	struct map wrappers;	  // by the start of what they jump to, and a number from 0
	struct map units;	  // those whose wrappers are known
};

void folds_deinit(struct folds *folds);

// NULL if the function's code is its own.
const struct fold *folds_find(struct folds *folds, struct binary *binary,
			      const struct symbol *function);

// A name that says that it is any of them.
void fold_name(const struct fold *fold, struct plain_name *name);

// The member that a call of `callee` runs; NULL if it may be several.
const struct fold_member *fold_member_called(const struct fold *fold,
					     const struct source_frame *callee);
