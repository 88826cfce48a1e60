// 32-bit Arm programs, as an aarch64 kernel runs them.
#include <elf.h>

#include "host/arch/arch.h"

enum {
	REG_FP = 11,
	REG_SP = 13,
	REG_LR,
	REG_PC
};

static uint32_t rotated_immediate(uint32_t instruction)
{
	unsigned by = (instruction >> 8 & 15) * 2;
	uint32_t value = instruction & 0xff;
	return by ? value >> by | value << (32 - by) : value;
}

// add ip, pc, #a; add ip, ip, #b (once or twice); ldr pc, [ip, #c]!
static bool plt_decode(struct cursor *code, uint64_t address, uint64_t got, uint64_t *start,
		       uint64_t *slot)
{
	(void)got;
	for (; code->left >= 12; address += 4) {
		uint32_t instruction = (uint32_t)cursor_uint(code, 4, false);
		if ((instruction & 0xfffff000) != 0xe28fc000)
			continue;
		struct cursor rest = *code;
		uint32_t target = (uint32_t)address + 8;
		do {
			target += rotated_immediate(instruction);
			instruction = (uint32_t)cursor_uint(&rest, 4, false);
		} while ((instruction & 0xfffff000) == 0xe28cc000);
		if ((instruction & 0xfffff000) == 0xe5bcf000) {
			*start = address;
			*slot = (uint32_t)(target + (instruction & 0xfff));
			return true;
		}
	}
	return false;
}

const struct arch arch_armv7 = {
	.name = "armv7",
	.elf_machine = EM_ARM,
	.word_bytes = 4,
	.perf_mask = 0xffff,
	.perf_sp = REG_SP,
	.perf_pc = REG_PC,
	.dwarf_regs = 15,
	.dwarf_sp = REG_SP,
	.dwarf_fp = REG_FP,
	.dwarf_return = REG_LR,
	.has_link_register = true,
	.has_thumb = true,
	.plt_decode = plt_decode,
};
