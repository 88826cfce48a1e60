#include <elf.h>

#include "host/arch/arch.h"

enum {
	REG_FP = 11,
	REG_LINK = 14,
	REG_SP,
	COLUMN_PC = 32,
	PERF_PC = 33
};

#define SAVE_AREA_BYTES 160

// larl %r1, slot; lg %r1, 0(%r1); ...
static bool plt_decode(struct cursor *code, uint64_t address, uint64_t got, struct plt_stub *found)
{
	(void)got;
	for (; code->left >= 12; address += 2) {
		struct cursor stub = *code;
		cursor_take(code, 2);
		uint64_t larl = cursor_uint(&stub, 6, true);
		if (larl >> 32 != 0xc010 || !CODE_IS(stub, "\xe3\x10\x10\0\0\x04"))
			continue;
		found->start = address;
		found->slot = address + 2 * (uint64_t)sign_extend(larl, 32);
		return true;
	}
	return false;
}

// svc 119, or 173 for a handler that takes a siginfo_t. Each has a frame of its own layout, with
// the pc just before the registers.
static bool signal_rule(struct cursor code, struct rule *rule)
{
	bool plain = CODE_IS(code, "\x0a\x77");
	if (!plain && !CODE_IS(code, "\x0a\xad"))
		return false;
	*rule = rule_step(REG_SP, SAVE_AREA_BYTES + (plain ? 32 : 192), COLUMN_PC);
	rule_saved_at(rule, COLUMN_PC, -8);
	for (unsigned reg = 0; reg <= REG_SP; reg++)
		rule_saved_at(rule, reg, (int32_t)reg * 8);
	return true;
}

// brasl %r14, or stmg %rN, %r15, n(%r15)
static uint64_t start_hint(struct cursor code, uint64_t address)
{
	uint64_t bits = cursor_uint(&code, 6, true);
	if (bits >> 32 == 0xc0e5)
		return address + 2 * (uint64_t)sign_extend(bits, 32);
	return (bits & 0xff0fff00ffff) == 0xeb0ff0000024 ? address : 0;
}

static bool is_system_call(struct cursor code, uint64_t address)
{
	(void)address;
	return CODE_IS(code, "\x0a\x01") || CODE_IS(code, "\x0a\0");
}

const struct arch arch_s390x = {
	.name = "s390x",
	.uname_pattern = "s390x",
	.elf_machine = EM_S390,
	.word_bytes = 8,
	.code_alignment = 2,
	.stack_alignment = 8,
	// With f0 to f7, where a leaf saves other registers. DWARF lists the even ones first.
	.perf_mask = 0xffffff | UINT64_C(1) << PERF_PC,
	.perf_sp = REG_SP,
	.perf_pc = PERF_PC,
	.dwarf_regs = 24,
	.dwarf_sp = REG_SP,
	.dwarf_fp = REG_FP,
	.dwarf_return = REG_LINK,
	.cfa_bias = SAVE_AREA_BYTES,
	.perf_of_dwarf = (const uint8_t[]){ 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10, 11,
					    12, 13, 14, 15, 16, 18, 20, 22, 17, 19, 21, 23 },
	.has_link_register = true,
	.plt_decode = plt_decode,
	.start_hint = start_hint,
	.is_system_call = is_system_call,
	.signal_rule = signal_rule,
};
