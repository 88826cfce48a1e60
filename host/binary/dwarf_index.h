// Lines and inlined frames from DWARF. It reads a unit, and then a function, only when an address
// falls into it. libdw's own lookup needs .debug_aranges, which clang leaves out.
#pragma once

#include "host/binary/function_lines.h"
#include "host/binary/ranges.h"
#include "host/binary/split_dwarf.h"

// A unit, with its functions; or a function, with its inlined calls in pre-order.
struct die_scope {
	Dwarf_Die die;
	bool is_read;
	bool is_surveyed;	    // a unit, by function_lines_add()
	uint32_t caller;	    // of an inlined call: 1 + the place of the one around it, or 0
	struct owned_ranges ranges; // of `inner`
	VEC(struct die_scope) inner;
	// A unit's functions that have no range, or a function's call sites.
	VEC(Dwarf_Die) codeless;
};

// All zeros is empty.
struct dwarf_index {
	struct die_scope listed; // the units in .debug_aranges
	struct die_scope units;	 // all, for an address that is not listed
	struct dwarf_names names;
	struct function_lines function_lines;
	struct split_source split;
};

// Appends the frames at an address; none if the DWARF does not cover it.
void dwarf_index_frames(struct dwarf_index *index, Dwarf *dwarf, uint64_t address,
			struct source_frames *frames);
void dwarf_index_deinit(struct dwarf_index *index);

// The function at an address, and its unit. Each is NULL if there is none.
struct die_scope *dwarf_index_scope(struct dwarf_index *index, Dwarf *dwarf, uint64_t address,
				    struct die_scope **unit);

// Appends each compiled function with a name that DWARF has at an address, where one range begins.
void dwarf_index_functions_at(struct dwarf_index *index, Dwarf *dwarf, uint64_t start,
			      struct source_frames *functions);

// Where a linker has folded functions, the line table has rows of each for one address. This gives
// the innermost of the frames there the row that is of its own function.
void dwarf_index_own_line(struct dwarf_index *index, Dwarf *dwarf, uint64_t address,
			  struct source_frame *innermost);

// Does ahead of time what the first lookup would.
void dwarf_index_prepare(struct dwarf_index *index, Dwarf *dwarf);
