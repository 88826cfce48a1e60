// Names the stubs of a procedure linkage table, which have no symbols.
#pragma once

#include "host/binary/symbols.h"

#define PLT_SUFFIX "@plt"

// Appends "name@plt" symbols to `stubs`. `symbols` must be sorted; it names the ifuncs.
void plt_add_stubs(struct symbols *stubs, const struct elf_file *file,
		   const struct symbols *symbols);
