// Every integer register is followed, since assembly keeps its caller's sp in any of them.
#include "host/unwind/effect.h"

#define LEGACY(x) X86_REG_R##x, X86_REG_E##x, X86_REG_##x
#define NUMBERED(n) X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B

// The DWARF number of the register that holds one of any width; DWARF_REGS for other kinds.
static unsigned holder_of(const struct arch *arch, unsigned reg)
{
	static const uint8_t names[][5] = {
		{ LEGACY(AX), X86_REG_AL, X86_REG_AH },
		{ LEGACY(DX), X86_REG_DL, X86_REG_DH },
		{ LEGACY(CX), X86_REG_CL, X86_REG_CH },
		{ LEGACY(BX), X86_REG_BL, X86_REG_BH },
		{ LEGACY(SI), X86_REG_SIL },
		{ LEGACY(DI), X86_REG_DIL },
		{ LEGACY(BP), X86_REG_BPL },
		{ LEGACY(SP), X86_REG_SPL },
		{ NUMBERED(8) },
		{ NUMBERED(9) },
		{ NUMBERED(10) },
		{ NUMBERED(11) },
		{ NUMBERED(12) },
		{ NUMBERED(13) },
		{ NUMBERED(14) },
		{ NUMBERED(15) },
	};
	static const uint8_t narrow[] = { 0, 2, 1, 3, 6, 7, 5, 4 };
	const uint8_t *found =
		reg && reg <= UINT8_MAX ? memchr(names, (int)reg, sizeof(names)) : NULL;
	size_t number =
		found ? (size_t)(found - (const uint8_t *)names) / sizeof(*names) : DWARF_REGS;
	return number >= arch->dwarf_regs			  ? DWARF_REGS
	       : arch->word_bytes == 4 && number < sizeof(narrow) ? narrow[number]
								  : (unsigned)number;
}

static unsigned whole_register(const struct arch *arch, const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG && operand->size == arch->word_bytes
		       ? holder_of(arch, operand->reg)
		       : DWARF_REGS;
}

// The register that an operand in memory counts from, if that and a constant are all it needs.
static unsigned base_register(const struct arch *arch, const cs_x86_op *operand)
{
	return operand->type == X86_OP_MEM && !operand->mem.index && !operand->mem.segment
		       ? holder_of(arch, operand->mem.base)
		       : DWARF_REGS;
}

static void flow_find(const cs_insn *instruction, struct effect *effect)
{
	const cs_x86_op *first = &instruction->detail->x86.operands[0];
	bool is_direct = instruction->detail->x86.op_count && first->type == X86_OP_IMM;
	unsigned id = instruction->id;
	effect->target = is_direct ? (uint64_t)first->imm : 0;
	effect->is_tail_call =
		id == X86_INS_JMP && first->type == X86_OP_MEM && first->mem.base == X86_REG_RIP;
	if (id == X86_INS_RET || effect->is_tail_call)
		effect->flow = FLOW_RETURN;
	else if (id == X86_INS_CALL)
		effect->flow = FLOW_CALL;
	else if (instruction_in_group(instruction, CS_GRP_JUMP))
		effect->flow = !is_direct	   ? FLOW_COMPUTED
			       : id == X86_INS_JMP ? FLOW_JUMP
						   : FLOW_BRANCH;
	else if (id == X86_INS_HLT || id == X86_INS_UD2 || id == X86_INS_INT3)
		effect->flow = FLOW_TRAP;
	else if (id == X86_INS_NOP)
		effect->flow = FLOW_PADDING;
}

// For an instruction that writes a register that is its first operand.
static void result_add(const cs_insn *instruction, const struct arch *arch, struct effect *effect)
{
	const cs_x86_op *to = &instruction->detail->x86.operands[0];
	const cs_x86_op *from = to + 1;
	unsigned id = instruction->id;
	unsigned reg = holder_of(arch, to->reg);
	unsigned source = whole_register(arch, from);
	bool is_whole = to->size == arch->word_bytes;
	bool sums = is_whole && (id == X86_INS_ADD || id == X86_INS_SUB);
	if (id == X86_INS_XOR && to->size >= 4 && from->type == X86_OP_REG && from->reg == to->reg)
		effect_add(effect, CHANGE_CONSTANT, reg, 0, 0);
	else if (sums && from->type == X86_OP_IMM)
		effect_add(effect, CHANGE_ADD, reg, reg,
			   (int64_t)(int32_t)from->imm * (id == X86_INS_ADD ? 1 : -1));
	else if (id == X86_INS_MOV && source < DWARF_REGS)
		effect_add(effect, CHANGE_ADD, reg, source, 0);
	else if (is_whole && (id == X86_INS_LEA || id == X86_INS_MOV) && from->type == X86_OP_MEM)
		effect_add(effect, id == X86_INS_LEA ? CHANGE_ADD : CHANGE_LOAD, reg,
			   base_register(arch, from), from->mem.disp);
	else
		effect_add(effect, CHANGE_UNKNOWN, reg, 0, 0);
	if (from->type == X86_OP_REG &&
	    (id == X86_INS_XCHG || id == X86_INS_XADD || id == X86_INS_MULX))
		effect_add(effect, CHANGE_UNKNOWN, holder_of(arch, from->reg), 0, 0);
}

void x86_effect(const cs_insn *instruction, const struct arch *arch, struct effect *effect)
{
	const cs_detail *detail = instruction->detail;
	const cs_x86_op *first = &detail->x86.operands[0];
	unsigned reg = detail->x86.op_count ? whole_register(arch, first) : DWARF_REGS;
	unsigned id = instruction->id;
	unsigned sp = arch->dwarf_sp;
	int64_t word = arch->word_bytes;
	flow_find(instruction, effect);
	if (id == X86_INS_PUSH || id == X86_INS_PUSHFQ || id == X86_INS_PUSHFD) {
		effect_add(effect, CHANGE_STORE, reg, sp, -word);
		effect_add(effect, CHANGE_ADD, sp, sp, -word);
	} else if (id == X86_INS_POP || id == X86_INS_POPFQ || id == X86_INS_POPFD) {
		effect_add(effect, CHANGE_ADD, sp, sp, word);
		effect_add(effect, CHANGE_LOAD, reg, sp, -word);
	} else if (id == X86_INS_LEAVE) {
		effect_add(effect, CHANGE_ADD, sp, arch->dwarf_fp, word);
		effect_add(effect, CHANGE_LOAD, arch->dwarf_fp, sp, -word);
	} else if (id == X86_INS_MOV && first->type == X86_OP_MEM) {
		effect_add(effect, CHANGE_STORE, whole_register(arch, first + 1),
			   base_register(arch, first), first->mem.disp);
	} else if (effect->flow == FLOW_NEXT && id != X86_INS_TEST && id != X86_INS_CMP) {
		if (detail->x86.op_count && first->type == X86_OP_REG &&
		    first->access & CS_AC_WRITE)
			result_add(instruction, arch, effect);
		for (unsigned i = 0; i < detail->regs_write_count; i++)
			if (holder_of(arch, detail->regs_write[i]) != sp)
				effect_add(effect, CHANGE_UNKNOWN,
					   holder_of(arch, detail->regs_write[i]), 0, 0);
	}
}

bool x86_stores_vector(const cs_insn *instruction, const struct arch *arch, struct change *store)
{
	if (instruction->id != X86_INS_MOVUPS)
		return false;
	const cs_x86_op *to = &instruction->detail->x86.operands[0];
	*store = (struct change){ CHANGE_STORE, 0, base_register(arch, to), to->mem.disp };
	return store->base < DWARF_REGS;
}

// Takes what comes before the opcode, and gives the number of the opcode's map; 0 if the
// instruction is no vector one.
static unsigned opcode_map_take(struct cursor *code, bool wide)
{
	uint8_t first = cursor_u8(code);
	uint8_t second = cursor_u8(code);
	if (first == 0x66) {
		second = wide && second >> 4 == 4 ? cursor_u8(code) : second;
		uint8_t escape = second == 0x0f ? cursor_u8(code) : 0;
		return escape == 0x38 ? 2 : escape == 0x3a ? 3 : 0;
	}
	if (!wide && second < 0xc0)
		return 0;
	cursor_take(code, first == 0x62 ? 2 : first == 0xc4);
	return first == 0xc5 ? 1 : first == 0xc4 ? second & 31 : first == 0x62 ? second & 7 : 0;
}

unsigned x86_vector_bytes(struct cursor code, const struct arch *arch)
{
	size_t before = code.left;
	unsigned map = opcode_map_take(&code, arch->word_bytes == 8);
	uint8_t opcode = cursor_u8(&code);
	if (map != 1 || opcode != 0x77) { // vzeroupper has no operands
		uint8_t form = cursor_u8(&code);
		unsigned mode = form >> 6;
		unsigned base = (mode != 3 && (form & 7) == 4 ? cursor_u8(&code) : form) & 7;
		cursor_take(&code, mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
	}
	bool has_immediate = map == 3 || (map == 1 && (opcode >> 2 == 0x70 >> 2 || opcode == 0xc2 ||
						       (opcode >= 0xc4 && opcode <= 0xc6)));
	cursor_take(&code, has_immediate);
	return map && !code.failed ? (unsigned)(before - code.left) : 0;
}
