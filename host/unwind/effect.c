#include "host/unwind/effect.h"

static bool in_group(const cs_insn *instruction, uint8_t group)
{
	return memchr(instruction->detail->groups, group, instruction->detail->groups_count) !=
	       NULL;
}

static bool x86_is(unsigned reg, x86_reg wide, x86_reg narrow)
{
	return reg == wide || reg == narrow;
}

static void x86_flow(const cs_insn *instruction, struct effect *effect)
{
	const cs_x86_op *first = &instruction->detail->x86.operands[0];
	bool is_direct = instruction->detail->x86.op_count && first->type == X86_OP_IMM;
	unsigned id = instruction->id;
	effect->target = is_direct ? (uint64_t)first->imm : 0;
	if (id == X86_INS_RET ||
	    (id == X86_INS_JMP && first->type == X86_OP_MEM && first->mem.base == X86_REG_RIP))
		effect->flow = FLOW_RETURN;
	else if (id == X86_INS_CALL)
		effect->flow = FLOW_CALL;
	else if (in_group(instruction, CS_GRP_JUMP))
		effect->flow = !is_direct	   ? FLOW_COMPUTED
			       : id == X86_INS_JMP ? FLOW_JUMP
						   : FLOW_BRANCH;
	else if (id == X86_INS_HLT || id == X86_INS_UD2 || id == X86_INS_INT3)
		effect->flow = FLOW_TRAP;
	else if (id == X86_INS_NOP)
		effect->flow = FLOW_PADDING;
}

// What an instruction that writes its first operand puts there.
static struct register_change x86_result(const cs_insn *instruction)
{
	const cs_x86_op *to = &instruction->detail->x86.operands[0];
	const cs_x86_op *from = to + 1;
	unsigned id = instruction->id;
	unsigned base = X86_REG_INVALID;
	int64_t offset = 0;
	if (id == X86_INS_XOR && from->type == X86_OP_REG && from->reg == to->reg)
		return (struct register_change){ CHANGE_ZERO, 0 };
	if ((id == X86_INS_ADD || id == X86_INS_SUB) && from->type == X86_OP_IMM) {
		base = to->reg;
		offset = (int64_t)(int32_t)from->imm * (id == X86_INS_ADD ? 1 : -1);
	} else if (id == X86_INS_MOV && from->type == X86_OP_REG) {
		base = from->reg;
	} else if ((id == X86_INS_LEA || id == X86_INS_MOV) && from->type == X86_OP_MEM &&
		   !from->mem.index) {
		base = from->mem.base;
		offset = from->mem.disp;
		if (id == X86_INS_MOV)
			return (struct register_change){ x86_is(base, X86_REG_RSP, X86_REG_ESP)
								 ? CHANGE_LOAD
								 : CHANGE_OTHER,
							 offset };
	}
	return (struct register_change){ x86_is(base, X86_REG_RSP, X86_REG_ESP)	  ? CHANGE_FROM_SP
					 : x86_is(base, X86_REG_RBP, X86_REG_EBP) ? CHANGE_FROM_FP
										  : CHANGE_OTHER,
					 offset };
}

static void x86_registers(const cs_insn *instruction, int64_t word, struct effect *effect)
{
	const cs_x86_op *first = &instruction->detail->x86.operands[0];
	unsigned reg = instruction->detail->x86.op_count && first->type == X86_OP_REG
			       ? first->reg
			       : X86_REG_INVALID;
	unsigned id = instruction->id;
	bool is_fp = x86_is(reg, X86_REG_RBP, X86_REG_EBP);
	if (id == X86_INS_PUSH || id == X86_INS_PUSHFQ || id == X86_INS_PUSHFD) {
		effect->sp = (struct register_change){ CHANGE_FROM_SP, -word };
		effect->fp = (struct register_change){ is_fp ? CHANGE_STORE : CHANGE_NONE, -word };
	} else if (id == X86_INS_POP || id == X86_INS_POPFQ || id == X86_INS_POPFD) {
		effect->sp = (struct register_change){ CHANGE_FROM_SP, word };
		effect->fp.how = is_fp ? CHANGE_LOAD : CHANGE_NONE;
	} else if (id == X86_INS_LEAVE) {
		effect->sp = (struct register_change){ CHANGE_FROM_FP, word };
		effect->fp.how = CHANGE_LOAD;
		effect->loads_via_fp = true;
	} else if (reg && first->access & CS_AC_WRITE && id != X86_INS_TEST && id != X86_INS_CMP) {
		if (is_fp)
			effect->fp = x86_result(instruction);
		else if (x86_is(reg, X86_REG_RSP, X86_REG_ESP))
			effect->sp = x86_result(instruction);
	}
}

static void arm64_flow(const cs_insn *instruction, struct effect *effect)
{
	const cs_arm64 *detail = &instruction->detail->arm64;
	const cs_arm64_op *last = &detail->operands[detail->op_count ? detail->op_count - 1 : 0];
	unsigned id = instruction->id;
	effect->target = detail->op_count && last->type == ARM64_OP_IMM ? (uint64_t)last->imm : 0;
	if (id == ARM64_INS_RET ||
	    (id == ARM64_INS_BR && (last->reg == ARM64_REG_X16 || last->reg == ARM64_REG_X17)))
		effect->flow = FLOW_RETURN;
	else if (id == ARM64_INS_BL || id == ARM64_INS_BLR)
		effect->flow = FLOW_CALL;
	else if (id == ARM64_INS_BR)
		effect->flow = FLOW_COMPUTED;
	else if (in_group(instruction, CS_GRP_JUMP))
		effect->flow = id == ARM64_INS_B && (detail->cc == ARM64_CC_INVALID ||
						     detail->cc == ARM64_CC_AL)
				       ? FLOW_JUMP
				       : FLOW_BRANCH;
	else if (id == ARM64_INS_BRK)
		effect->flow = FLOW_TRAP;
	else if (id == ARM64_INS_NOP)
		effect->flow = FLOW_PADDING;
}

static struct register_change *arm64_tracked(struct effect *effect, const cs_arm64_op *operand)
{
	unsigned reg = operand->type == ARM64_OP_REG ? operand->reg : ARM64_REG_INVALID;
	return reg == ARM64_REG_SP    ? &effect->sp
	       : reg == ARM64_REG_X29 ? &effect->fp
	       : reg == ARM64_REG_X30 ? &effect->link
				      : NULL;
}

static void arm64_memory(const cs_insn *instruction, size_t at, struct effect *effect)
{
	const cs_arm64 *detail = &instruction->detail->arm64;
	const cs_arm64_op *memory = &detail->operands[at];
	bool on_stack = memory->mem.base == ARM64_REG_SP && !memory->mem.index;
	bool is_store = instruction->mnemonic[0] == 's';
	for (size_t i = 0; i < at; i++) {
		struct register_change *change = arm64_tracked(effect, &detail->operands[i]);
		if (change && (on_stack || !is_store))
			*change = (struct register_change){ !on_stack  ? CHANGE_OTHER
							    : is_store ? CHANGE_STORE
								       : CHANGE_LOAD,
							    memory->mem.disp + 8 * (int64_t)i };
	}
	if (on_stack && detail->writeback)
		effect->sp = (struct register_change){ CHANGE_FROM_SP, at + 1 < detail->op_count
									       ? memory[1].imm
									       : memory->mem.disp };
}

static void arm64_registers(const cs_insn *instruction, struct effect *effect)
{
	const cs_arm64 *detail = &instruction->detail->arm64;
	const cs_arm64_op *operands = detail->operands;
	unsigned id = instruction->id;
	for (size_t i = 0; i < detail->op_count; i++) {
		if (operands[i].type == ARM64_OP_MEM) {
			arm64_memory(instruction, i, effect);
			return;
		}
	}
	struct register_change *change =
		detail->op_count >= 2 ? arm64_tracked(effect, operands) : NULL;
	if (!change || effect->flow != FLOW_NEXT || id == ARM64_INS_CMP || id == ARM64_INS_TST)
		return;
	const struct register_change *source = arm64_tracked(effect, operands + 1);
	bool adds =
		(id == ARM64_INS_ADD || id == ARM64_INS_SUB) && operands[2].type == ARM64_OP_IMM;
	int64_t amount = adds ? operands[2].imm * (operands[2].shift.value ? 4096 : 1) *
					 (id == ARM64_INS_ADD ? 1 : -1)
			      : 0;
	if ((adds || id == ARM64_INS_MOV) && source && source != &effect->link)
		*change = (struct register_change){ source == &effect->sp ? CHANGE_FROM_SP
									  : CHANGE_FROM_FP,
						    amount };
	else
		change->how = detail->op_count == 2 && operands[1].type == ARM64_OP_IMM &&
					      !operands[1].imm
				      ? CHANGE_ZERO
				      : CHANGE_OTHER;
}

struct effect effect_at(struct disassembler *disassembler, uint64_t address)
{
	const struct elf_file *file = disassembler->file;
	const cs_insn *instruction = disassembler_at(disassembler, address);
	bool is_arm64 = file->header.e_machine == EM_AARCH64;
	struct effect effect = { .next = address + (instruction ? instruction->size
						    : is_arm64	? 4
								: 0) };
	if (!instruction) {
		struct cursor code = elf_file_bytes_at(file, address);
		effect.flow = is_arm64 && cursor_u32(&code) ? FLOW_NEXT : FLOW_TRAP;
	} else if (is_arm64) {
		arm64_flow(instruction, &effect);
		arm64_registers(instruction, &effect);
	} else {
		x86_flow(instruction, &effect);
		x86_registers(instruction, file->arch->word_bytes, &effect);
	}
	return effect;
}
