// A sorted table of named code.
#pragma once

#include "host/binary/elf_file.h"

// The first is the best name for its code.
enum binding_rank {
	BINDING_GLOBAL,
	BINDING_WEAK,
	BINDING_LOCAL,
};

struct symbol {
	uint64_t start, end;
	const char *name; // points into an ELF file, or into `owned`
	uint8_t binding_rank;
	bool is_thumb;
	bool is_ifunc; // its code is that of the resolver
};

VEC_DECLARE(symbol_vec, struct symbol);

// All zeros is empty.
struct symbols {
	struct symbol_vec sized;
	struct symbol_vec others; // further names for the starts of those
	struct symbol_vec labels; // with no size; `end` is their section's
	bool has_locals;	  // a full symbol table was read, not only the exports
	struct str_vec owned;
};

void symbols_add(struct symbols *symbols, const struct elf_file *file);
void symbols_sort(struct symbols *symbols);
void symbols_deinit(struct symbols *symbols);

// The symbol whose size covers the address.
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address);

// Appends each symbol with a size that starts at the address, the best name first.
void symbols_list_at(const struct symbols *symbols, uint64_t start, struct symbol_vec *out);

// The last label before the address, if no other symbol lies between them.
const struct symbol *symbols_find_label(const struct symbols *symbols, uint64_t address);
