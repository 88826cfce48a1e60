#include <elf.h>

#include "host/arch/arch.h"

enum {
	REG_FP = 29,
	REG_LR,
	REG_SP,
	REG_PC
};

#define BTI_C 0xd503245fU

// [bti c;] adrp x16, page; ldr x17, [x16, #offset]; ...
static bool plt_decode(struct cursor *code, uint64_t address, uint64_t got, struct plt_stub *found)
{
	(void)got;
	for (uint32_t before = 0; code->left >= 8; address += 4) {
		uint32_t adrp = (uint32_t)cursor_uint(code, 4, false);
		struct cursor next = *code;
		uint32_t ldr = (uint32_t)cursor_uint(&next, 4, false);
		if ((adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211) {
			int32_t pages =
				(int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) /
				(1 << 11);
			found->start = address - (before == BTI_C ? 4 : 0);
			found->slot = (address & ~UINT64_C(0xfff)) + (uint64_t)pages * 4096 +
				      (uint64_t)(ldr >> 10 & 0xfff) * 8;
			return true;
		}
		before = adrp;
	}
	return false;
}

// mov x8, #139; svc #0. The stack then holds a siginfo_t and a ucontext_t.
static bool signal_rule(struct cursor code, struct rule *rule)
{
	if (!CODE_IS(code, "\x68\x11\x80\xd2\x01\0\0\xd4"))
		return false;
	*rule = rule_step(REG_SP, 128 + 176 + 8, REG_PC);
	for (unsigned reg = 0; reg <= REG_PC; reg++)
		rule_saved_at(rule, reg, (int32_t)reg * 8);
	return true;
}

// bl, or stp x29, x30, [sp, #-n]!
static uint64_t start_hint(struct cursor code, uint64_t address)
{
	uint64_t bits = cursor_uint(&code, 4, false);
	if (bits >> 26 == 0x25)
		return address + 4 * (uint64_t)sign_extend(bits, 26);
	return (bits & 0xffc07fff) == 0xa9807bfd ? address : 0;
}

static bool is_system_call(struct cursor code, uint64_t address)
{
	(void)address;
	return CODE_IS(code, "\x01\0\0\xd4");
}

const struct arch arch_aarch64 = {
	.name = "aarch64",
	.uname_pattern = "aarch64|arm64|armv8l", // the last is what it tells 32-bit programs
	.elf_machine = EM_AARCH64,
	.word_bytes = 8,
	.code_alignment = 4,
	.stack_alignment = 16,
	.narrow = &arch_armv7,
	.perf_mask = (UINT64_C(1) << 33) - 1,
	.perf_sp = REG_SP,
	.perf_pc = REG_PC,
	.signed_addresses = true,
	.dwarf_regs = 32,
	.dwarf_sp = REG_SP,
	.dwarf_fp = REG_FP,
	.dwarf_return = REG_LR,
	.has_link_register = true,
	.has_frame_records = true,
	.plt_decode = plt_decode,
	.start_hint = start_hint,
	.is_system_call = is_system_call,
	.signal_rule = signal_rule,
};
