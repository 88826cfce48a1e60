// Names the stubs of a procedure linkage table, which have no symbols.
#pragma once

#include "host/binary/symbols.h"

#define PLT_SUFFIX "@plt"

// Appends "name@plt" symbols to `stubs`. `symbols` must be sorted; it names the ifuncs.
void plt_add_stubs(struct symbols *stubs, const struct elf_file *file,
		   const struct symbols *symbols);

// Whether a section's name is that of a PLT.
bool plt_is_section(const char *name);
