#include <elf.h>

#include "host/arch/arch.h"

enum {
	REG_PC, // perf and signal frames keep it in the place of x0
	REG_RA,
	REG_SP,
	REG_FP = 8,
	COLUMN_PC = 32
};

// auipc t3, high; ld t3, low(t3); ...
static bool plt_decode(struct cursor *code, uint64_t address, uint64_t got, struct plt_stub *found)
{
	(void)got;
	for (; code->left >= 8; address += 4) {
		uint64_t auipc = cursor_uint(code, 4, false);
		struct cursor next = *code;
		uint64_t load = cursor_uint(&next, 4, false);
		if ((auipc & 0xfff) != 0x00000e17 || (load & 0xfffff) != 0x000e3e03)
			continue;
		found->start = address;
		found->slot = address + (uint64_t)(sign_extend(auipc & 0xfffff000, 32) +
						   sign_extend(load >> 20, 12));
		return true;
	}
	return false;
}

// li a7, 139; ecall. The stack then holds a siginfo_t and a ucontext_t.
static bool signal_rule(struct cursor code, struct rule *rule)
{
	if (!CODE_IS(code, "\x93\x08\xb0\x08\x73\0\0\0"))
		return false;
	*rule = rule_step(REG_SP, 128 + 176, COLUMN_PC);
	for (unsigned reg = 0; reg < COLUMN_PC; reg++)
		rule_saved_at(rule, reg == REG_PC ? COLUMN_PC : reg, (int32_t)reg * 8);
	return true;
}

// jal ra, or a step down of sp in one of three forms.
static uint64_t start_hint(struct cursor code, uint64_t address)
{
	uint32_t bits = (uint32_t)cursor_uint(&code, 4, false);
	if ((bits & 0xfff) == 0x0ef)
		return address + (uint64_t)riscv_jump_distance(bits);
	return (bits & 0x9f83) == 0x1101 && ((bits & 0x6000) == 0x6000 || !(bits & 0x601c))
		       ? address
	       : (bits & 0x80ffffff) == 0x80010113 ? address
						   : 0;
}

static bool is_system_call(struct cursor code, uint64_t address)
{
	(void)address;
	return CODE_IS(code, "\x73\0\0\0");
}

const struct arch arch_riscv64 = {
	.name = "riscv64",
	.uname_pattern = "riscv64",
	.elf_machine = EM_RISCV,
	.word_bytes = 8,
	.code_alignment = 2,
	.stack_alignment = 16,
	.perf_mask = UINT32_MAX,
	.perf_sp = REG_SP,
	.perf_pc = REG_PC,
	.dwarf_regs = 32,
	.dwarf_sp = REG_SP,
	.dwarf_fp = REG_FP,
	.dwarf_return = REG_RA,
	.has_link_register = true,
	.plt_decode = plt_decode,
	.start_hint = start_hint,
	.is_system_call = is_system_call,
	.signal_rule = signal_rule,
};
