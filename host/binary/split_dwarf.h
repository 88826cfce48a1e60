// Units whose debug information is in .dwo files, or in a package of those.
#pragma once

#include <elfutils/libdw.h>

#include "host/base/text.h"
#include "host/binary/dwarf_package.h"

struct split_unit {
	uint64_t id;
	const char *dwo_name, *comp_dir; // they point into the DWARF; `comp_dir` may be NULL
};

VEC_DECLARE(split_units, struct split_unit);

void split_units_list(Dwarf *dwarf, struct split_units *units);

// Whether a .dwo file holds the unit.
bool split_unit_is_in(Dwarf *dwo, uint64_t id);

// What a result calls the unit's file. It is no longer than any "x.dwo", for the sake of the next.
struct short_text split_unit_stored_name(uint64_t id);

// libdw opens .dwo files by itself, and offers no way to hand it one. This overwrites their names
// in memory with the stored ones, so that it looks beside the debug file, and not wherever a
// target's binary says. The DWARF's ELF must be mapped privately. False if that was not possible.
bool split_units_redirect(Dwarf *dwarf);

// A binary's package, from which a unit is taken only when an address falls into it.
struct split_source {
	struct dwarf_package package;
	char *dir; // where libdw looks for units
	bool has_failed;
};

// To be called before libdw first looks for the split unit of a skeleton.
void split_unit_provide(struct split_source *source, Dwarf_CU *skeleton);
