// What DWARF can tell of code that has several symbols: which of them are functions in the source,
// and which one a call names.
#pragma once

#include "host/binary/binary.h"

// Finds functions by name. All zeros is empty.
struct definitions {
	struct map units; // those that are in `by_name`
	struct map by_name;
	bool has_all_units, lacks_units;
};

void definitions_deinit(struct definitions *definitions);

enum definition {
	DEFINITION_UNKNOWN,
	DEFINITION_NONE, // so the name is only an alias
	DEFINITION_FOUND,
};

// For a name that is not mangled, of the code at `address`. `is_folding_linker` says whether a
// function of another unit can have got there. One that is found has the same `identity` under each
// of its names.
enum definition definition_find(struct definitions *definitions, struct binary *binary,
				uint64_t address, const char *name, bool is_folding_linker,
				const void **identity);

// The name of a function's symbol, if DWARF has it; otherwise the name in the source, or NULL.
const char *definition_symbol(Dwarf_Die *function);

// Describes the function that the call before a return address names. False if that is not known.
bool definition_called(struct binary *binary, uint64_t return_address, struct source_frame *callee);
