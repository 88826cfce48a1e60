// Arm and Thumb code. What is loaded into the pc counts as loaded into the link register.
#include "host/unwind/effect.h"

enum {
	REG_IP = 12,
	REG_SP,
	REG_LR,
	REG_PC
};

#define CONDITION_ALWAYS 14
#define CONDITIONAL_RUN_MAX 8

static unsigned number_of(int reg)
{
	return reg >= ARM_REG_R0 && reg <= ARM_REG_R12 ? (unsigned)reg - ARM_REG_R0
	       : reg == ARM_REG_SP		       ? REG_SP
	       : reg == ARM_REG_LR		       ? REG_LR
	       : reg == ARM_REG_PC		       ? REG_PC
						       : DWARF_REGS;
}

static unsigned register_of(const cs_arm_op *operand)
{
	return operand->type == ARM_OP_REG && !operand->shift.type ? number_of(operand->reg)
								   : DWARF_REGS;
}

static void word_move(struct effect *effect, bool is_load, unsigned reg, unsigned base,
		      int64_t offset)
{
	if (is_load && reg == REG_PC) {
		effect->flow = base == REG_SP || base == REG_IP || base == arch_armv7.dwarf_fp
				       ? FLOW_RETURN
				       : FLOW_COMPUTED;
		if (base == REG_IP) // a stub
			return;
		reg = REG_LR;
	}
	effect_add(effect, is_load ? CHANGE_LOAD : CHANGE_STORE, reg,
		   base == REG_PC ? DWARF_REGS : base, offset);
}

// Moves a list of registers from or to consecutive words, which lie above the base or below it.
static bool list_add(const cs_insn *instruction, struct effect *effect)
{
	static const struct {
		unsigned id;
		bool is_load, names_base, downward;
	} kinds[] = {
		{ ARM_INS_PUSH, false, false, true }, { ARM_INS_VPUSH, false, false, true },
		{ ARM_INS_POP, true, false, false },  { ARM_INS_VPOP, true, false, false },
		{ ARM_INS_STMDB, false, true, true }, { ARM_INS_STM, false, true, false },
		{ ARM_INS_LDMDB, true, true, true },  { ARM_INS_LDM, true, true, false },
	};
	const cs_arm *detail = &instruction->detail->arm;
	ARRAY_EACH(kind, kinds) {
		if (kind->id != instruction->id)
			continue;
		const cs_arm_op *list = detail->operands + kind->names_base;
		unsigned base = kind->names_base ? register_of(detail->operands) : REG_SP;
		int64_t count = detail->op_count - kind->names_base;
		int64_t bytes =
			count * (list->reg >= ARM_REG_D0 && list->reg <= ARM_REG_D31 ? 8 : 4);
		int64_t first = kind->downward ? -bytes : 0;
		// The base itself comes last, since the others count from its old value.
		for (int pass = 0; pass < 2; pass++)
			for (int64_t i = 0; i < count; i++)
				if ((register_of(&list[i]) == base) == pass)
					word_move(effect, kind->is_load, register_of(&list[i]),
						  base, first + 4 * i);
		if (!kind->names_base || strchr(instruction->op_str, '!'))
			effect_add(effect, CHANGE_ADD, base, base, kind->downward ? -bytes : bytes);
		return true;
	}
	return false;
}

// The operands before `at` are registers, and the one after it is added to the base afterwards.
static void transfer_add(const cs_insn *instruction, size_t at, struct effect *effect)
{
	const cs_arm *detail = &instruction->detail->arm;
	const cs_arm_op *memory = &detail->operands[at];
	unsigned id = instruction->id;
	unsigned base = number_of(memory->mem.base);
	bool is_load = instruction->mnemonic[0] == 'l';
	bool moves_words = (id == ARM_INS_LDR || id == ARM_INS_LDRD || id == ARM_INS_STR ||
			    id == ARM_INS_STRD) &&
			   !memory->mem.index;
	for (size_t i = 0; i < at; i++)
		word_move(effect, is_load, register_of(&detail->operands[i]),
			  moves_words ? base : DWARF_REGS, memory->mem.disp + 4 * (int64_t)i);
	const cs_arm_op *after = at + 1 < detail->op_count ? memory + 1 : NULL;
	if (!after && !strchr(instruction->op_str, '!'))
		return;
	if (memory->mem.index || (after && after->type != ARM_OP_IMM))
		effect_add(effect, CHANGE_UNKNOWN, base, 0, 0);
	else
		effect_add(effect, CHANGE_ADD, base, base,
			   !after	       ? memory->mem.disp
			   : after->subtracted ? -llabs(after->imm)
					       : after->imm);
}

// For an instruction that writes its first operand.
static void result_add(const cs_insn *instruction, struct effect *effect)
{
	const cs_arm *detail = &instruction->detail->arm;
	const cs_arm_op *last = &detail->operands[detail->op_count - 1];
	unsigned id = instruction->id;
	unsigned reg = register_of(detail->operands);
	unsigned base = register_of(last - 1);
	int64_t sign = id == ARM_INS_ADD || id == ARM_INS_ADDW	 ? 1
		       : id == ARM_INS_SUB || id == ARM_INS_SUBW ? -1
								 : 0;
	bool is_move = id == ARM_INS_MOV || id == ARM_INS_MOVW;
	if (reg == REG_PC)
		effect->flow = is_move && register_of(last) == REG_LR ? FLOW_RETURN : FLOW_COMPUTED;
	else if (is_move && last->type == ARM_OP_IMM)
		effect_add(effect, CHANGE_CONSTANT, reg, 0, last->imm);
	else if (is_move && register_of(last) < REG_PC)
		effect_add(effect, CHANGE_ADD, reg, register_of(last), 0);
	else if (sign && base < REG_PC && last->type == ARM_OP_IMM)
		effect_add(effect, CHANGE_ADD, reg, base, sign * last->imm);
	else if (sign && base < REG_PC && register_of(last) < REG_PC)
		effect_add(effect, sign > 0 ? CHANGE_ADD_REGISTER : CHANGE_SUBTRACT_REGISTER, reg,
			   base, register_of(last));
	else
		effect_add(effect, CHANGE_UNKNOWN, reg, 0, 0);
	if (id == ARM_INS_UMULL || id == ARM_INS_SMULL || id == ARM_INS_UMLAL ||
	    id == ARM_INS_SMLAL)
		effect_add(effect, CHANGE_UNKNOWN, register_of(detail->operands + 1), 0, 0);
}

static bool flow_find(const cs_insn *instruction, bool thumb, struct effect *effect)
{
	const cs_arm *detail = &instruction->detail->arm;
	const cs_arm_op *last = &detail->operands[detail->op_count ? detail->op_count - 1 : 0];
	unsigned id = instruction->id;
	unsigned reg = register_of(last);
	if (id == ARM_INS_B && (!thumb || detail->cc == ARM_CC_AL))
		effect->flow = FLOW_JUMP;
	else if (id == ARM_INS_B || id == ARM_INS_CBZ || id == ARM_INS_CBNZ)
		effect->flow = FLOW_BRANCH;
	else if (id == ARM_INS_BL || id == ARM_INS_BLX)
		effect->flow = FLOW_CALL;
	else if (id == ARM_INS_BX) // through the pc, it leads a Thumb caller into a stub
		effect->flow = reg == REG_LR || reg == REG_IP || reg == REG_PC ? FLOW_RETURN
									       : FLOW_COMPUTED;
	else if (id == ARM_INS_TBB || id == ARM_INS_TBH)
		effect->flow = FLOW_COMPUTED;
	else if (id == ARM_INS_UDF || id == ARM_INS_TRAP || id == ARM_INS_BKPT)
		effect->flow = FLOW_TRAP;
	else if (id == ARM_INS_NOP)
		effect->flow = FLOW_PADDING;
	if (effect->flow >= FLOW_BRANCH && effect->flow <= FLOW_CALL && last->type == ARM_OP_IMM)
		effect->target = (uint32_t)last->imm | (thumb != (id == ARM_INS_BLX));
	return effect->flow != FLOW_NEXT;
}

// Instructions under one condition run together or not at all. True for Thumb's `it`, which says
// only that, and which capstone would apply to whatever it decodes next.
static bool condition_find(const struct elf_file *file, uint64_t address, struct effect *effect)
{
	struct cursor code = elf_file_bytes_at(file, address & ~UINT64_C(1));
	if (address & 1) {
		unsigned bits = (unsigned)cursor_uint(&code, 2, false);
		if (bits >> 8 != 0xbf || !(bits & 15))
			return false;
		effect->skip = effect->next;
		for (int left = 4 - __builtin_ctz(bits); left; left--)
			effect->skip += instruction_bytes(file, effect->skip - 1, true);
		return true;
	}
	uint64_t condition = cursor_uint(&code, 4, false) >> 28;
	effect->skip = condition < CONDITION_ALWAYS ? effect->next : 0;
	for (int run = 0; effect->skip && run < CONDITIONAL_RUN_MAX &&
			  cursor_uint(&code, 4, false) >> 28 == condition;
	     run++)
		effect->skip += 4;
	return false;
}

void armv7_effect(struct disassembler *disassembler, uint64_t address, struct effect *effect)
{
	bool thumb = address & 1;
	if (condition_find(disassembler->file, address, effect))
		return;
	if (disassembler->set)
		disassembler->set(disassembler->handle, CS_OPT_MODE,
				  thumb ? CS_MODE_THUMB : CS_MODE_ARM);
	const cs_insn *instruction = disassembler_at(disassembler, address - thumb);
	if (!instruction || flow_find(instruction, thumb, effect) || list_add(instruction, effect))
		return;
	const cs_arm *detail = &instruction->detail->arm;
	for (size_t i = 0; i < detail->op_count; i++) {
		if (detail->operands[i].type == ARM_OP_MEM) {
			transfer_add(instruction, i, effect);
			return;
		}
	}
	unsigned id = instruction->id;
	if (detail->op_count >= 2 && id != ARM_INS_CMP && id != ARM_INS_CMN && id != ARM_INS_TST &&
	    id != ARM_INS_TEQ && id != ARM_INS_STMIB && id != ARM_INS_LDMIB &&
	    id != ARM_INS_VSTMIA && id != ARM_INS_VLDMIA)
		result_add(instruction, effect);
}
