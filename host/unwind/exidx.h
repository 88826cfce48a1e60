// Compiles 32-bit Arm's exception tables into rules. They describe a function's body, not its
// prologue or epilogue.
#pragma once

#include "host/binary/elf_file.h"

// False if there is no entry, or it says that the code cannot be unwound.
bool exidx_rule(const struct elf_file *file, uint64_t address, struct rule *rule);
