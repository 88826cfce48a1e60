// Compiles DWARF call frame information into rules.
#pragma once

#include <elfutils/libdw.h>

#include "host/arch/arch.h"

// False if the table, which may be NULL, does not cover the address. An entry that depends on the
// program's data gives RULE_NONE.
bool cfi_rule(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct rule *rule);

// A rule, and addresses for which it holds.
struct cfi_row {
	uint64_t start, end;
	struct rule rule;
};

bool cfi_row_find(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct cfi_row *row);
