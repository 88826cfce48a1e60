// The files that complete a binary's debug information: where they may be, how to know the right
// one, and what a result calls them. Whoever can reach files asks here what to look for.
#pragma once

#include "host/binary/elf_file.h"

enum companion_kind {
	COMPANION_DEBUG,   // its symbols and DWARF
	COMPANION_SHARED,  // the DWARF that dwz moved out
	COMPANION_SPLIT,   // a .dwo
	COMPANION_PACKAGE, // a .dwp
};

struct companion {
	enum companion_kind kind;
	char *name;	      // in the result's binaries folder
	char *build_id;	      // that it must have; may be NULL
	char *file_name;      // that its owner knows it by; may be NULL
	struct str_vec paths; // where it would be on the target
	struct u64_vec units; // the ids of those that it should hold
	char *owner_stored;   // the stored binary that it completes
};

VEC_DECLARE(companions, struct companion);

void companion_deinit(struct companion *companion);
void companions_deinit(struct companions *companions);

// Appends what is lacking in `binaries_dir` for a binary that is stored there. Once its debug file
// is stored too, that may lack more. A package is listed before the .dwo files that it can replace.
void companions_missing(struct companions *out, const char *binaries_dir, const char *stored_name,
			const char *target_path);

// NULL if the file at `path` is the one; otherwise why it is not.
const char *companion_mismatch(const struct companion *companion, const char *path);

// How many of the units that are sought the package at `path` holds.
size_t companion_units_in(const struct companion *companion, const char *path);

// The stored paths of a binary's debug file and package, and of a dwz file.
char *companion_debug_path(const char *binary_path);
char *companion_package_path(const char *binary_path);
char *companion_shared_path(const char *binaries_dir, const char *build_id);

// The dwz file that this one refers to: its build id in hex, or NULL. `name` may be NULL.
char *companion_shared_id(const struct elf_file *file, const char **name);
