#include "host/unwind/cfi.h"

#include <dwarf.h>

#define STACK_DEPTH 8
#define BASE_CONSTANT 254

// An expression is evaluated once, on symbols in place of register values.
struct term {
	uint8_t base;
	bool load;
	int64_t offset, after;
};

struct machine {
	const struct arch *arch;
	uint64_t pc;
	struct term stack[STACK_DEPTH];
	size_t depth;
	bool failed, is_value;
};

static void push(struct machine *machine, uint64_t base, int64_t offset)
{
	machine->failed |= machine->depth == STACK_DEPTH;
	if (!machine->failed)
		machine->stack[machine->depth++] =
			(struct term){ .base = (uint8_t)base, .offset = offset };
}

static uint64_t column_of(const struct arch *arch, uint64_t number)
{
	return number && number == arch->dwarf_return_alias ? arch->dwarf_return : number;
}

static int number_of(const struct arch *arch, int column)
{
	return column == arch->dwarf_return && arch->dwarf_return_alias ? arch->dwarf_return_alias
									: column;
}

// A PLT's rule tests the low bits of the pc, which are the same at link time as at run time.
static void push_register(struct machine *machine, uint64_t reg, uint64_t offset)
{
	if (!machine->arch->has_link_register && reg == machine->arch->dwarf_return) {
		push(machine, BASE_CONSTANT, (int64_t)(machine->pc + offset));
		return;
	}
	reg = column_of(machine->arch, reg);
	machine->failed |= reg >= machine->arch->dwarf_regs;
	push(machine, reg, (int64_t)offset);
}

static struct term pop(struct machine *machine)
{
	machine->failed |= !machine->depth;
	return machine->failed ? (struct term){ 0 } : machine->stack[--machine->depth];
}

static void add(struct machine *machine, uint64_t amount)
{
	struct term term = pop(machine);
	int64_t *field = term.load ? &term.after : &term.offset;
	*field = (int64_t)((uint64_t)*field + amount);
	if (!machine->failed)
		machine->stack[machine->depth++] = term;
}

static void load(struct machine *machine)
{
	struct term term = pop(machine);
	machine->failed |= term.base == BASE_CONSTANT;
	if (term.load)
		term = (struct term){ BASE_DATA };
	term.load = true;
	if (!machine->failed)
		machine->stack[machine->depth++] = term;
}

static void arithmetic(struct machine *machine, uint8_t atom)
{
	struct term second = pop(machine);
	uint64_t b = (uint64_t)second.offset;
	if (second.base == BASE_CONSTANT && (atom == DW_OP_plus || atom == DW_OP_minus)) {
		add(machine, atom == DW_OP_plus ? b : 0 - b);
		return;
	}
	struct term first = pop(machine);
	uint64_t a = (uint64_t)first.offset;
	if (first.base != BASE_CONSTANT || second.base != BASE_CONSTANT) {
		push(machine, BASE_DATA, 0);
		return;
	}
	push(machine, BASE_CONSTANT,
	     (int64_t)(atom == DW_OP_and   ? a & b
		       : atom == DW_OP_mul ? a * b
		       : atom == DW_OP_shl ? a << (b & 63)
					   : (int64_t)a >= (int64_t)b));
}

static void operate(struct machine *machine, const Dwarf_Op *op)
{
	uint8_t atom = op->atom;
	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
		push(machine, BASE_CONSTANT, atom - DW_OP_lit0);
	} else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
		push(machine, BASE_CONSTANT, (int64_t)op->number);
	} else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
		push_register(machine, atom - DW_OP_breg0, op->number);
	} else if (atom == DW_OP_bregx) {
		push_register(machine, op->number, op->number2);
	} else if (atom == DW_OP_regx || (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)) {
		push_register(machine,
			      atom == DW_OP_regx ? op->number : (uint64_t)atom - DW_OP_reg0, 0);
		machine->is_value = true;
	} else if (atom == DW_OP_call_frame_cfa) {
		push(machine, BASE_CFA, 0);
	} else if (atom == DW_OP_plus_uconst) {
		add(machine, op->number);
	} else if (atom == DW_OP_deref) {
		load(machine);
	} else if (atom == DW_OP_plus || atom == DW_OP_minus || atom == DW_OP_and ||
		   atom == DW_OP_mul || atom == DW_OP_shl || atom == DW_OP_ge) {
		arithmetic(machine, atom);
	} else {
		machine->is_value |= atom == DW_OP_stack_value;
		machine->failed |= atom != DW_OP_stack_value;
	}
}

static bool compile(const struct arch *arch, uint64_t pc, const Dwarf_Op *ops, size_t count,
		    bool is_value, struct rule_value *out)
{
	struct machine machine = { .arch = arch, .pc = pc, .is_value = is_value };
	for (size_t i = 0; i < count && !machine.failed; i++)
		operate(&machine, &ops[i]);
	if (!machine.is_value)
		load(&machine);
	struct term term = pop(&machine);
	*out = (struct rule_value){ term.base, term.load, (int32_t)term.offset,
				    (int32_t)term.after };
	return !machine.failed && term.base != BASE_CONSTANT && out->offset == term.offset &&
	       out->after == term.after;
}

static struct rule frame_compile(Dwarf_Frame *frame, const struct arch *arch, uint64_t address)
{
	struct rule rule = { .kind = RULE_STEP };
	Dwarf_Op scratch[3];
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	int number = dwarf_frame_info(frame, NULL, NULL, &rule.signal_frame);
	int column = number < 0 ? number : (int)column_of(arch, (uint64_t)number);
	if (column < 0 || column >= DWARF_REGS ||
	    dwarf_frame_register(frame, number, scratch, &ops, &count) != 0)
		return (struct rule){ .kind = RULE_NONE };
	if (!count && ops == scratch)
		return (struct rule){ .kind = RULE_ROOT };
	rule.return_column = (uint8_t)column;
	if (dwarf_frame_cfa(frame, &ops, &count) != 0 ||
	    !compile(arch, address, ops, count, true, &rule.cfa) || rule.cfa.base == BASE_CFA ||
	    (rule.cfa.base == BASE_DATA && !rule.cfa.load))
		return (struct rule){ .kind = RULE_NONE };

	// libdw calls some untouched registers undefined, so those keep their values too.
	for (int reg = 0; reg < DWARF_REGS; reg++) {
		struct rule_value value;
		if ((reg >= arch->dwarf_regs && reg != column) ||
		    dwarf_frame_register(frame, number_of(arch, reg), scratch, &ops, &count) != 0 ||
		    !count)
			continue;
		if (compile(arch, address, ops, count, false, &value) && value.base != BASE_DATA)
			rule_restore(&rule, (unsigned)reg, value);
		else if (reg == column)
			return (struct rule){ .kind = RULE_NONE };
	}
	if (arch->cfa_bias)
		rule_restore(&rule, arch->dwarf_sp,
			     (struct rule_value){ .base = BASE_CFA, .offset = -arch->cfa_bias });
	// A leaf may have put the frame pointer below sp, where no copy reaches.
	if (arch->has_back_chain && rule.cfa.base == arch->dwarf_fp)
		rule.cfa = arch_frame_pointer_rule(arch).cfa;
	return rule;
}

bool cfi_rule(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct rule *rule)
{
	SCOPED_FREE Dwarf_Frame *frame = NULL;
	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
		return false;
	*rule = frame_compile(frame, arch, address);
	return true;
}
