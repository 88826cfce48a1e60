#include "host/unwind/cfi_plain.h"

#include <dwarf.h>

#define REMEMBERED_MAX 4
#define OPERAND_MASK 0x3f
#define NO_REGISTER UINT64_MAX
#define OFFSET_MAX (1 << 30)

struct row {
	uint64_t cfa_register, saved;
	int32_t cfa_offset, offsets[DWARF_REGS];
};

struct program {
	const struct frame_entry *entry;
	const struct elf_file *file;
	uint64_t left; // of the distance to the address
	bool arrived;
	struct row row, initial, remembered[REMEMBERED_MAX];
	size_t depth;
};

static bool offset_set(int32_t *offset, uint64_t factored, int64_t factor)
{
	int64_t value = (int64_t)(factored * (uint64_t)factor);
	*offset = (int32_t)value;
	return value > -OFFSET_MAX && value < OFFSET_MAX;
}

static bool save(struct program *program, uint64_t reg, uint64_t factored)
{
	if (reg >= DWARF_REGS)
		return true;
	program->row.saved |= UINT64_C(1) << reg;
	return offset_set(&program->row.offsets[reg], factored, program->entry->data_factor);
}

static bool restore(struct program *program, uint64_t reg)
{
	if (reg < DWARF_REGS) {
		program->row.saved ^=
			(program->row.saved ^ program->initial.saved) & UINT64_C(1) << reg;
		program->row.offsets[reg] = program->initial.offsets[reg];
	}
	return true;
}

static bool advance(struct program *program, uint64_t steps)
{
	uint64_t bytes = steps * program->entry->code_factor;
	program->arrived = bytes > program->left;
	program->left -= bytes;
	return true;
}

static bool instruction_run(struct program *program, struct cursor *in)
{
	struct row *row = &program->row;
	uint8_t code = cursor_u8(in);
	uint8_t operand = code & OPERAND_MASK;
	switch (code > OPERAND_MASK ? code - operand : code) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_advance_loc:
		return advance(program, operand);
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		return advance(program, cursor_uint(in, 1U << (code - DW_CFA_advance_loc1),
						    elf_file_is_big_endian(program->file)));
	case DW_CFA_offset:
		return save(program, operand, cursor_varint(in));
	case DW_CFA_restore:
		return restore(program, operand);
	case DW_CFA_offset_extended: {
		uint64_t reg = cursor_varint(in);
		return save(program, reg, cursor_varint(in));
	}
	case DW_CFA_restore_extended:
		return restore(program, cursor_varint(in));
	case DW_CFA_def_cfa:
		row->cfa_register = cursor_varint(in);
		return offset_set(&row->cfa_offset, cursor_varint(in), 1);
	case DW_CFA_def_cfa_register:
		row->cfa_register = cursor_varint(in);
		return true;
	case DW_CFA_def_cfa_offset:
		return offset_set(&row->cfa_offset, cursor_varint(in), 1);
	case DW_CFA_remember_state:
		if (program->depth == REMEMBERED_MAX)
			return false;
		program->remembered[program->depth++] = *row;
		return true;
	case DW_CFA_restore_state:
		if (!program->depth)
			return false;
		*row = program->remembered[--program->depth];
		return true;
	case DW_CFA_GNU_args_size:
		cursor_varint(in);
		return true;
	case DW_CFA_AARCH64_negate_ra_state: // the agent strips signatures
		return program->file->arch == &arch_aarch64;
	default:
		return false;
	}
}

static bool instructions_run(struct program *program, struct cursor in)
{
	while (in.left && !program->arrived)
		if (!instruction_run(program, &in))
			return false;
	return !in.failed;
}

bool cfi_plain_rule(const struct frame_entry *entry, const struct elf_file *file, uint64_t address,
		    struct rule *rule)
{
	const struct arch *arch = file->arch;
	struct program program;
	program.entry = entry;
	program.file = file;
	program.left = address - entry->start;
	program.arrived = false;
	program.depth = 0;
	program.row = program.initial = (struct row){ NO_REGISTER };
	// The others' tables count on defaults that libdw knows.
	if (arch->word_bytes != 8 || arch->has_back_chain || arch->cfa_bias ||
	    entry->return_column != arch->dwarf_return ||
	    !instructions_run(&program, entry->common))
		return false;
	program.initial = program.row;
	if (!instructions_run(&program, entry->own) ||
	    program.row.cfa_register >= arch->dwarf_regs ||
	    !(arch->has_link_register || program.row.saved >> arch->dwarf_return & 1))
		return false;
	*rule = rule_step((unsigned)program.row.cfa_register, program.row.cfa_offset,
			  arch->dwarf_return);
	for (uint64_t rest = program.row.saved; rest; rest &= rest - 1) {
		unsigned reg = (unsigned)__builtin_ctzll(rest);
		if (reg < arch->dwarf_regs || reg == arch->dwarf_return)
			rule_saved_at(rule, reg, program.row.offsets[reg]);
	}
	return true;
}
