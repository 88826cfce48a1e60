#include "host/unwind/effect.h"

static unsigned followed(const cs_arm64_op *operand)
{
	unsigned reg = operand->type == ARM64_OP_REG ? operand->reg : ARM64_REG_INVALID;
	return reg == ARM64_REG_SP			     ? arch_aarch64.dwarf_sp
	       : reg == ARM64_REG_X29			     ? arch_aarch64.dwarf_fp
	       : reg == ARM64_REG_X30			     ? arch_aarch64.dwarf_return
	       : reg >= ARM64_REG_X0 && reg <= ARM64_REG_X28 ? reg - ARM64_REG_X0
	       : reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30 ? reg - ARM64_REG_W0
							     : DWARF_REGS;
}

static void flow_find(const cs_insn *instruction, struct effect *effect)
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
	else if (instruction_in_group(instruction, CS_GRP_JUMP))
		effect->flow = id == ARM64_INS_B && (detail->cc == ARM64_CC_INVALID ||
						     detail->cc == ARM64_CC_AL)
				       ? FLOW_JUMP
				       : FLOW_BRANCH;
	else if (id == ARM64_INS_BRK)
		effect->flow = FLOW_TRAP;
	else if (id == ARM64_INS_NOP)
		effect->flow = FLOW_PADDING;
}

static void transfer_add(const cs_insn *instruction, size_t at, struct effect *effect)
{
	const cs_arm64 *detail = &instruction->detail->arm64;
	const cs_arm64_op *memory = &detail->operands[at];
	unsigned base = memory->mem.base == ARM64_REG_SP && !memory->mem.index
				? arch_aarch64.dwarf_sp
				: DWARF_REGS;
	for (size_t i = 0; i < at; i++)
		effect_add(effect, instruction->mnemonic[0] == 's' ? CHANGE_STORE : CHANGE_LOAD,
			   followed(&detail->operands[i]), base, memory->mem.disp + 8 * (int64_t)i);
	if (detail->writeback)
		effect_add(effect, CHANGE_ADD, base, base,
			   at + 1 < detail->op_count ? memory[1].imm : memory->mem.disp);
}

void aarch64_effect(const cs_insn *instruction, struct effect *effect)
{
	const cs_arm64 *detail = &instruction->detail->arm64;
	const cs_arm64_op *operands = detail->operands;
	unsigned id = instruction->id;
	flow_find(instruction, effect);
	for (size_t i = 0; i < detail->op_count; i++) {
		if (operands[i].type == ARM64_OP_MEM) {
			transfer_add(instruction, i, effect);
			return;
		}
	}
	if (detail->op_count < 2 || effect->flow != FLOW_NEXT || id == ARM64_INS_CMP ||
	    id == ARM64_INS_TST)
		return;
	unsigned reg = followed(operands);
	if ((id == ARM64_INS_ADD || id == ARM64_INS_SUB) && operands[2].type == ARM64_OP_IMM)
		effect_add(effect, CHANGE_ADD, reg, followed(operands + 1),
			   operands[2].imm * (operands[2].shift.value ? 4096 : 1) *
				   (id == ARM64_INS_ADD ? 1 : -1));
	else if ((id == ARM64_INS_ADD || id == ARM64_INS_SUB) && reg == arch_aarch64.dwarf_sp &&
		 followed(operands + 2) < DWARF_REGS && !operands[2].shift.value)
		effect_add(effect,
			   id == ARM64_INS_ADD ? CHANGE_ADD_REGISTER : CHANGE_SUBTRACT_REGISTER,
			   reg, followed(operands + 1), followed(operands + 2));
	else if ((id == ARM64_INS_MOV || id == ARM64_INS_MOVZ) &&
		 operands[1].type == ARM64_OP_IMM && !operands[1].shift.value)
		effect_add(effect, CHANGE_CONSTANT, reg, 0, operands[1].imm);
	else if (id == ARM64_INS_MOV)
		effect_add(effect, CHANGE_ADD, reg, followed(operands + 1), 0);
	else
		effect_add(effect, CHANGE_UNKNOWN, reg, 0, 0);
}
