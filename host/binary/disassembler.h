// Capstone, set up for a binary's architecture.
#pragma once

#include <capstone/capstone.h>

#include "host/binary/elf_file.h"

struct disassembler {
	csh handle;
	cs_insn *instruction;
	const struct elf_file *file;
	__typeof__(&cs_disasm_iter) decode;
	__typeof__(&cs_option) set;
};

// False if capstone lacks the architecture; the disassembler is then empty.
bool disassembler_init(struct disassembler *disassembler, const struct elf_file *file, bool thumb);
void disassembler_deinit(struct disassembler *disassembler);

// The instruction at an address, valid until the next call; NULL if capstone does not know it.
const cs_insn *disassembler_at(struct disassembler *disassembler, uint64_t address);

// The length of an instruction that need not be known; 0 where only decoding it can tell.
unsigned instruction_bytes(const struct elf_file *file, uint64_t address, bool thumb);
