// Works out a rule from the instructions themselves, for code that has no unwind table: musl,
// hand-written assembly, and programs built with -fno-asynchronous-unwind-tables.
#pragma once

#include "host/binary/symbols.h"
#include "host/unwind/effect.h"
#include "sonde/map.h"

struct code_reader {
	const struct elf_file *file;
	struct disassembler disassembler;
	struct map callees;  // whether each returns
	uint64_t steps_left; // for the whole file, so that no code can keep it busy
};

void code_reader_init(struct code_reader *reader, const struct elf_file *file);
void code_reader_deinit(struct code_reader *reader);

// The rule just before the instruction at `address` runs. `function` has no name if it is unknown.
bool code_reader_rule(struct code_reader *reader, const struct symbol *function, uint64_t address,
		      bool is_return, struct rule *rule);
