// The running kernel's symbols, with its modules' at the addresses where they were loaded. Of some
// 200,000 lines a profile needs a few hundred, so a line's names are read only when asked for.
#pragma once

#include "sonde/cursor.h"
#include "sonde/map.h"
#include "sonde/vec.h"

struct kernel_symbol {
	uint64_t start;
	const char *name, *module; // `module` is NULL for the kernel itself, else like "[ext4]"
};

struct kallsyms_line {
	uint64_t start;
	const uint8_t *name;
};

// All zeros is empty, as is a table whose addresses were hidden. One thread uses it at a time.
struct kallsyms {
	const uint8_t *text_end;
	VEC(struct kallsyms_line) lines; // by address
	struct map symbols;		 // by line; owned
};

// The text must outlive the table, which in turn owns the symbols that it gives.
void kallsyms_parse(struct kallsyms *table, struct cursor text);
void kallsyms_deinit(struct kallsyms *table);

const struct kernel_symbol *kallsyms_at(struct kallsyms *table, size_t line);

// These may give NULL. The second passes over modules.
const struct kernel_symbol *kallsyms_find(struct kallsyms *table, uint64_t address);
const struct kernel_symbol *kallsyms_named(struct kallsyms *table, const char *name);
