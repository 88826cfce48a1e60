// Fits a kernel's list of symbols, perhaps from another boot, to the addresses of a recording.
#pragma once

#include "host/import/mapped.h"

// From a copy of /sys/kernel/notes; NULL if there is none. The caller frees it.
char *kernel_build_id(struct fields notes);

// Takes over `kallsyms`, and appends a list of the same form to `fitted`. Without `may_move` the
// kernel must lie where it did. NULL, or why the list is of no use.
const char *kernel_symbols_fit(struct buf *kallsyms, const struct mapped *mapped, bool may_move,
			       struct buf *fitted);
