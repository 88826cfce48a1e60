// The common kind of .eh_frame entry, which only moves the CFA and saves registers beside it.
// libdw takes several times as long over one, and only one thread at a time may call it.
#pragma once

#include "host/binary/frame_ranges.h"

// False if the entry is of any other kind, or damaged; cfi.h must then be asked. Any thread may
// call it.
bool cfi_plain_rule(const struct frame_entry *entry, const struct elf_file *file, uint64_t address,
		    struct rule *rule);
