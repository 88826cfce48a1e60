// Compiles DWARF call frame information into rules.
#pragma once

#include <elfutils/libdw.h>

#include "host/arch/arch.h"

// False if the table, which may be NULL, does not cover the address. An entry that depends on the
// program's data gives RULE_NONE, or a CFA with BASE_DATA.
bool cfi_rule(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct rule *rule);
