// The running kernel's symbols, with its modules' at the addresses where they were loaded.
#pragma once

#include "sonde/buf.h"

struct kernel_symbol {
	uint64_t start;
	const char *name, *module; // `module` is NULL for the kernel itself, else like "[ext4]"
};

// All zeros is empty, as is a table whose addresses were hidden.
struct kallsyms {
	struct buf text; // owned; the symbols point into it
	VEC(struct kernel_symbol) symbols;
};

// Parses `text`.
void kallsyms_parse(struct kallsyms *table);
void kallsyms_deinit(struct kallsyms *table);
const struct kernel_symbol *kallsyms_find(const struct kallsyms *table, uint64_t address);
