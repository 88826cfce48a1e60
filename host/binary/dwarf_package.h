// A .dwp file: the .dwo files of a binary, packed into one with an index.
#pragma once

#include "host/binary/elf_file.h"
#include "sonde/map.h"

// All zeros is closed, and holds no unit.
struct dwarf_package {
	struct elf_file file;
	unsigned version; // 2 is GNU's form for DWARF 4, and 5 is the standard's
	uint32_t columns;
	struct cursor kinds, offsets, sizes; // of the sections' parts: a row for each unit
	struct map rows;		     // by a unit's id, from 1
};

// False if it is absent, or no sound package; it then stays closed.
bool dwarf_package_open(struct dwarf_package *package, const char *path);
void dwarf_package_close(struct dwarf_package *package);

static inline bool dwarf_package_has(const struct dwarf_package *package, uint64_t id)
{
	return map_get(&package->rows, id, 0) != 0;
}

// Writes one of its units as a .dwo file, which is all that libdw 0.188 can read. False if the unit
// is damaged, or the file cannot be written.
bool dwarf_package_extract(const struct dwarf_package *package, uint64_t id, int fd);
