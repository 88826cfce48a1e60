// 32-bit Arm, under its own kernel or an aarch64 one.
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
static bool plt_decode(struct cursor *code, uint64_t address, uint64_t got, struct plt_stub *found)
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
			found->start = address;
			found->slot = (uint32_t)(target + (instruction & 0xfff));
			return true;
		}
	}
	return false;
}

// mov r7, #119; svc 0, or with 173 for a handler that takes a siginfo_t; as Arm code, or as Thumb
// code in two lengths. The stack then holds that siginfo_t, and a ucontext_t.
static bool signal_rule(struct cursor code, struct rule *rule)
{
	bool plain = CODE_IS(code, "\x77\x70\xa0\xe3\0\0\0\xef") ||
		     CODE_IS(code, "\x77\x70\xa0\xe3\x77\0\x90\xef") ||
		     CODE_IS(code, "\x77\x27\0\xdf") || CODE_IS(code, "\x4f\xf0\x77\x07\0\xdf");
	if (!plain && !CODE_IS(code, "\xad\x70\xa0\xe3\0\0\0\xef") &&
	    !CODE_IS(code, "\xad\x70\xa0\xe3\xad\0\x90\xef") && !CODE_IS(code, "\xad\x27\0\xdf") &&
	    !CODE_IS(code, "\x4f\xf0\xad\x07\0\xdf"))
		return false;
	*rule = rule_step(REG_SP, (plain ? 0 : 128) + 32, REG_PC);
	for (unsigned reg = 0; reg <= REG_PC; reg++)
		rule_saved_at(rule, reg, (int32_t)reg * 4);
	return true;
}

// bl, blx, or a push of lr.
static uint64_t start_hint(struct cursor code, uint64_t address)
{
	uint32_t bits = (uint32_t)cursor_uint(&code, 4, false);
	if (!(address & 1)) {
		if (address % 4)
			return 0;
		if (bits >> 24 == 0xeb || bits >> 25 == 0x7d)
			return address + 8 + 4 * (uint64_t)sign_extend(bits, 24) +
			       (bits >> 24 == 0xfb ? 2 : 0);
		return (bits & 0xffffe000) == 0xe92d4000 || bits == 0xe52de004 ? address : 0;
	}
	address--;
	if ((bits & 0xc000f800) != 0xc000f000)
		return (bits & 0xff00) == 0xb500 || (bits & 0xe000ffff) == 0x4000e92d ? address : 0;
	// Two high bits are stored inverted in a forward call.
	uint32_t distance = bits_gather(bits, 29, "n.mba987654321.....olkjihgfedc") ^
			    (bits & 0x400 ? 0 : 0xc00000);
	return (address + 4 + (uint64_t)sign_extend(distance, 25)) &
	       (bits >> 28 & 1 ? UINT64_MAX : ~UINT64_C(3));
}

static bool is_system_call(struct cursor code, uint64_t address)
{
	return address & 1 ? CODE_IS(code, "\0\xdf") : CODE_IS(code, "\0\0\0\xef");
}

const struct arch arch_armv7 = {
	.name = "armv7",
	.uname_pattern = "armv7l|armv7|armv7a|armv7hl",
	.elf_machine = EM_ARM,
	.word_bytes = 4,
	.code_alignment = 2,
	.stack_alignment = 8,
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
	.start_hint = start_hint,
	.is_system_call = is_system_call,
	.signal_rule = signal_rule,
};
