// 64-bit PowerPC, with version 2 of its ABI.
#include <elf.h>

#include "host/arch/arch.h"

enum {
	REG_SP = 1,
	REG_FP = 31,
	COLUMN_LINK,
	COLUMN_PC
};

// A signal frame numbers the registers in the same way.
enum {
	PERF_PC = 32,
	PERF_LINK = 36
};

#define DWARF_LINK 65
#define SAVE_TOC 0xf8410018U

// [std r2, 24(r1);] [addis r12, r2, high;] ld r12, low(r12 or r2); mtctr r12; bctr
static bool plt_decode(struct cursor *code, uint64_t address, uint64_t toc, struct plt_stub *found)
{
	for (uint32_t before[2] = { 0 }; code->left >= 12; address += 4) {
		uint32_t load = (uint32_t)cursor_uint(code, 4, false);
		bool has_high = (load & 0xffff0003) == 0xe98c0000 && before[0] >> 16 == 0x3d82;
		if ((has_high || (load & 0xffff0003) == 0xe9820000) &&
		    CODE_IS(*code, "\xa6\x03\x89\x7d\x20\x04\x80\x4e")) {
			unsigned lead = 4 * (has_high + (before[has_high] == SAVE_TOC));
			int64_t high = has_high ? sign_extend(before[0], 16) * 0x10000 : 0;
			*found = (struct plt_stub){ address - lead,
						    toc + (uint64_t)(high + sign_extend(load, 16)),
						    lead + 12 };
			return true;
		}
		before[1] = before[0];
		before[0] = load;
	}
	return false;
}

// [bctrl;] addi r1, r1, 128; li r0, 172; sc. Past that frame, the stack holds a ucontext_t.
static bool signal_rule(struct cursor code, struct rule *rule)
{
	cursor_take(&code, CODE_IS(code, "\x21\x04\x80\x4e") ? 4 : 0);
	bool has_frame = CODE_IS(code, "\x80\0\x21\x38");
	cursor_take(&code, has_frame ? 4 : 0);
	if (!CODE_IS(code, "\xac\0\0\x38\x02\0\0\x44"))
		return false;
	*rule = rule_step(REG_SP, (has_frame ? 128 : 0) + 232, COLUMN_PC);
	for (unsigned reg = 0; reg <= REG_FP; reg++)
		rule_saved_at(rule, reg, (int32_t)reg * 8);
	rule_saved_at(rule, COLUMN_PC, PERF_PC * 8);
	rule_saved_at(rule, COLUMN_LINK, PERF_LINK * 8);
	return true;
}

const struct arch arch_ppc64le = {
	.name = "ppc64le",
	.uname_pattern = "ppc64le",
	.elf_machine = EM_PPC64,
	.word_bytes = 8,
	.code_alignment = 4,
	.stack_alignment = 16,
	.perf_mask = UINT32_MAX | UINT64_C(1) << PERF_PC | UINT64_C(1) << PERF_LINK,
	.perf_sp = REG_SP,
	.perf_pc = PERF_PC,
	.dwarf_regs = COLUMN_LINK + 1,
	.dwarf_sp = REG_SP,
	.dwarf_fp = REG_FP,
	.dwarf_return = COLUMN_LINK,
	.dwarf_return_alias = DWARF_LINK,
	.perf_of_dwarf = (const uint8_t[]){ 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10,
					    11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					    22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PERF_LINK },
	.has_link_register = true,
	.has_back_chain = true,
	.has_toc = true,
	.plt_decode = plt_decode,
	.signal_rule = signal_rule,
};
