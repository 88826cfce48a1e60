// x86 of both widths.
#include <elf.h>

#include "host/arch/arch.h"

enum {
	PERF_AX,
	PERF_BX,
	PERF_CX,
	PERF_DX,
	PERF_SI,
	PERF_DI,
	PERF_BP,
	PERF_SP,
	PERF_IP,
	PERF_R8 = 16
};

#define PLT_ALIGNMENT 8

// A stub is `jmp *slot`, perhaps after endbr, a bnd prefix, or (from mold) a move of its number.
static bool plt_decode(struct cursor *code, uint64_t address, uint64_t got, bool wide,
		       struct plt_stub *found)
{
	for (; code->left >= PLT_ALIGNMENT; address += PLT_ALIGNMENT) {
		struct cursor stub = *code;
		cursor_take(code, PLT_ALIGNMENT);
		const uint8_t *first = stub.at;
		cursor_take(&stub, CODE_IS(stub, "\xf3\x0f\x1e") ? 4 : 0);
		cursor_take(&stub, wide && CODE_IS(stub, "\x41\xbb") ? 6
				   : !wide && CODE_IS(stub, "\xb9")  ? 5
								     : 0);
		cursor_take(&stub, CODE_IS(stub, "\xf2") ? 1 : 0);
		bool from_got = !wide && CODE_IS(stub, "\xff\xa3");
		if (stub.left < 6 || !(from_got || CODE_IS(stub, "\xff\x25")))
			continue;
		cursor_take(&stub, 2);
		uint64_t displacement = (uint64_t)(int32_t)cursor_uint(&stub, 4, false);
		found->start = address;
		found->slot = wide ? address + (uint64_t)(stub.at - first) + displacement
				   : (uint32_t)((from_got ? got : 0) + displacement);
		return true;
	}
	return false;
}

static bool plt_decode_64(struct cursor *code, uint64_t address, uint64_t got,
			  struct plt_stub *found)
{
	return plt_decode(code, address, got, true, found);
}

static bool plt_decode_32(struct cursor *code, uint64_t address, uint64_t got,
			  struct plt_stub *found)
{
	return plt_decode(code, address, got, false, found);
}

// mov $15, %rax; syscall. The stack then holds a ucontext_t.
static bool signal_rule_64(struct cursor code, struct rule *rule)
{
	static const uint8_t context_order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5,
						 4, 6, 3,  1,  0,  2,  7,  16 };
	if (!CODE_IS(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") &&
	    !CODE_IS(code, "\xb8\x0f\0\0\0\x0f\x05"))
		return false;
	*rule = rule_step(arch_x86_64.dwarf_sp, 40, arch_x86_64.dwarf_return);
	for (size_t i = 0; i < ARRAY_LEN(context_order); i++)
		rule_saved_at(rule, context_order[i], (int32_t)i * 8);
	return true;
}

// pop %eax; mov $119, %eax; int $0x80, or the same with 173 and no pop for a handler with siginfo.
static bool signal_rule_32(struct cursor code, struct rule *rule)
{
	bool plain = CODE_IS(code, "\x58\xb8\x77\0\0\0\xcd\x80");
	if (!plain && !CODE_IS(code, "\xb8\xad\0\0\0\xcd\x80"))
		return false;
	*rule = rule_step(arch_i686.dwarf_sp, plain ? 4 : 160, arch_i686.dwarf_return);
	for (unsigned reg = 0; reg < arch_i686.dwarf_regs; reg++)
		rule_saved_at(rule, reg, 44 - 4 * (int32_t)reg);
	rule_saved_at(rule, arch_i686.dwarf_return, 56);
	return true;
}

// A call, or push %ebp followed by mov %esp, %ebp or by push %edi.
static uint64_t start_hint_32(struct cursor code, uint64_t address)
{
	if (CODE_IS(code, "\x55\x89\xe5") || CODE_IS(code, "\x55\x57"))
		return address;
	// A call of the next instruction only reads the pc.
	if (CODE_IS(code, "\xe8\0\0\0\0") || cursor_u8(&code) != 0xe8)
		return 0;
	return (uint32_t)(address + 5 + cursor_uint(&code, 4, false));
}

static const uint8_t perf_of_dwarf_64[] = { PERF_AX,	 PERF_DX,     PERF_CX,	   PERF_BX,
					    PERF_SI,	 PERF_DI,     PERF_BP,	   PERF_SP,
					    PERF_R8,	 PERF_R8 + 1, PERF_R8 + 2, PERF_R8 + 3,
					    PERF_R8 + 4, PERF_R8 + 5, PERF_R8 + 6, PERF_R8 + 7 };

static bool is_system_call(struct cursor code, uint64_t address)
{
	(void)address;
	return CODE_IS(code, "\x0f\x05") || CODE_IS(code, "\xcd\x80");
}

#define X86_64_FIELDS \
	.elf_machine = EM_X86_64, .word_bytes = 8, .code_alignment = 1, .stack_alignment = 16, \
	.perf_mask = 0xff01ff, .perf_sp = PERF_SP, .perf_pc = PERF_IP, .dwarf_regs = 16, \
	.dwarf_sp = 7, .dwarf_fp = 6, .dwarf_return = 16, .perf_of_dwarf = perf_of_dwarf_64, \
	.has_frame_records = true, .plt_decode = plt_decode_64, .is_system_call = is_system_call, \
	.signal_rule = signal_rule_64

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.uname_pattern = "x86_64|amd64",
	.narrow = &arch_i686,
	X86_64_FIELDS,
};

// Xeon Phi coprocessor cards. They differ only in their vector instructions.
const struct arch arch_k1om = {
	.name = "k1om",
	.uname_pattern = "k1om",
	.vendor_toolchain = true,
	X86_64_FIELDS,
};

const struct arch arch_i686 = {
	.name = "i686",
	.uname_pattern = "i686|i586|i486|i386",
	.elf_machine = EM_386,
	.word_bytes = 4,
	.code_alignment = 1,
	.stack_alignment = 16,
	.wide = &arch_x86_64,
	.perf_mask = 0x1ff,
	.perf_sp = PERF_SP,
	.perf_pc = PERF_IP,
	.dwarf_regs = 8,
	.dwarf_sp = 4,
	.dwarf_fp = 5,
	.dwarf_return = 8,
	.perf_of_dwarf = (const uint8_t[]){ PERF_AX, PERF_CX, PERF_DX, PERF_BX, PERF_SP, PERF_BP,
					    PERF_SI, PERF_DI },
	.has_frame_records = true,
	.plt_decode = plt_decode_32,
	.start_hint = start_hint_32,
	.is_system_call = is_system_call,
	.signal_rule = signal_rule_32,
};
