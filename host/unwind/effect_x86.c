// Only sp and the frame pointer are followed, and ecx, through which a 32-bit main() restores sp.
#include "host/unwind/effect.h"

#define REG_ECX 1

static unsigned followed(const struct arch *arch, unsigned reg)
{
	return reg == X86_REG_RSP || reg == X86_REG_ESP	  ? arch->dwarf_sp
	       : reg == X86_REG_RBP || reg == X86_REG_EBP ? arch->dwarf_fp
	       : reg == X86_REG_ECX && arch == &arch_i686 ? REG_ECX
							  : DWARF_REGS;
}

static void flow_find(const cs_insn *instruction, struct effect *effect)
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
	else if (instruction_in_group(instruction, CS_GRP_JUMP))
		effect->flow = !is_direct	   ? FLOW_COMPUTED
			       : id == X86_INS_JMP ? FLOW_JUMP
						   : FLOW_BRANCH;
	else if (id == X86_INS_HLT || id == X86_INS_UD2 || id == X86_INS_INT3)
		effect->flow = FLOW_TRAP;
	else if (id == X86_INS_NOP)
		effect->flow = FLOW_PADDING;
}

// For an instruction that writes its first operand.
static void result_add(const cs_insn *instruction, const struct arch *arch, struct effect *effect)
{
	const cs_x86_op *to = &instruction->detail->x86.operands[0];
	const cs_x86_op *from = to + 1;
	unsigned id = instruction->id;
	unsigned reg = followed(arch, to->reg);
	bool from_memory = from->type == X86_OP_MEM && !from->mem.index;
	if (id == X86_INS_XOR && from->type == X86_OP_REG && from->reg == to->reg)
		effect_add(effect, CHANGE_CONSTANT, reg, 0, 0);
	else if ((id == X86_INS_ADD || id == X86_INS_SUB) && from->type == X86_OP_IMM)
		effect_add(effect, CHANGE_ADD, reg, reg,
			   (int64_t)(int32_t)from->imm * (id == X86_INS_ADD ? 1 : -1));
	else if (id == X86_INS_MOV && from->type == X86_OP_REG)
		effect_add(effect, CHANGE_ADD, reg, followed(arch, from->reg), 0);
	else if (id == X86_INS_LEA && from_memory)
		effect_add(effect, CHANGE_ADD, reg, followed(arch, from->mem.base), from->mem.disp);
	else if (id == X86_INS_MOV && from_memory &&
		 followed(arch, from->mem.base) == arch->dwarf_sp)
		effect_add(effect, CHANGE_LOAD, reg, arch->dwarf_sp, from->mem.disp);
	else
		effect_add(effect, CHANGE_UNKNOWN, reg, 0, 0);
}

void x86_effect(const cs_insn *instruction, const struct arch *arch, struct effect *effect)
{
	const cs_x86_op *first = &instruction->detail->x86.operands[0];
	unsigned reg = instruction->detail->x86.op_count && first->type == X86_OP_REG
			       ? followed(arch, first->reg)
			       : DWARF_REGS;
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
	} else if (reg < DWARF_REGS && first->access & CS_AC_WRITE && id != X86_INS_TEST &&
		   id != X86_INS_CMP) {
		result_add(instruction, arch, effect);
	}
}
