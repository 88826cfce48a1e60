// The names of functions and files in DWARF, as a programmer would write them.
#pragma once

#include <elfutils/libdw.h>

#include "host/binary/source_frames.h"
#include "sonde/map.h"

// Owns the names that had to be put together. All zeros is empty.
struct dwarf_names {
	struct map made;
};

void dwarf_names_deinit(struct dwarf_names *names);

// Fills in the name of a subprogram or inlined subroutine, and where it is declared.
void dwarf_names_describe(struct dwarf_names *names, Dwarf_Die *function,
			  struct source_frame *frame);

// A file of the DIE's unit, by its attribute, or by its name in the line table. NULL if unknown.
const char *dwarf_names_file(struct dwarf_names *names, Dwarf_Attribute *attribute);
const char *dwarf_names_path(struct dwarf_names *names, Dwarf_Die *unit, const char *file);

// The DIE that stands where the source has the function: inside its namespace, class or module.
Dwarf_Die dwarf_declaration(Dwarf_Die die);

uint32_t dwarf_number(Dwarf_Attribute *attribute);

// The rows of a line table are sorted by address. The second gives `count` if all are before it.
uint64_t dwarf_row_address(Dwarf_Lines *rows, size_t row);
size_t dwarf_first_row_from(Dwarf_Lines *rows, size_t count, uint64_t address);
