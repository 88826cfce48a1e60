#include "host/arch/arch.h"

static const struct arch *const arches[] = {
	&arch_x86_64,  &arch_aarch64, &arch_armv7, &arch_i686,
	&arch_riscv64, &arch_ppc64le, &arch_s390x, &arch_k1om
};

const struct arch *arch_at(size_t index)
{
	return index < ARRAY_LEN(arches) ? arches[index] : NULL;
}

const struct arch *arch_by_name(const char *name)
{
	ARRAY_EACH(arch, arches)
		if (str_eq((*arch)->name, name))
			return *arch;
	return NULL;
}

const struct arch *arch_by_elf_machine(unsigned machine)
{
	ARRAY_EACH(arch, arches)
		if ((*arch)->elf_machine == machine)
			return *arch;
	return NULL;
}

struct rule arch_entry_rule(const struct arch *arch)
{
	int32_t pushed = arch->has_link_register ? 0 : (int32_t)arch->word_bytes;
	struct rule rule = rule_step(arch->dwarf_sp, pushed, arch->dwarf_return);
	if (pushed)
		rule_saved_at(&rule, arch->dwarf_return, -pushed);
	return rule;
}

struct rule arch_frame_pointer_rule(const struct arch *arch)
{
	int32_t word = (int32_t)arch->word_bytes;
	if (arch->has_back_chain) {
		struct rule rule = rule_step(arch->dwarf_sp, 0, arch->dwarf_return);
		rule.cfa.load = rule.is_guess = true;
		rule_saved_at(&rule, arch->dwarf_return, 2 * word);
		return rule;
	}
	// RISC-V's frame pointer points just past the record.
	if (!arch->has_frame_records && arch != &arch_riscv64)
		return (struct rule){ .kind = RULE_NONE };
	struct rule rule = rule_step(arch->dwarf_fp, arch->has_frame_records ? 2 * word : 0,
				     arch->dwarf_return);
	rule.is_guess = true;
	rule_saved_at(&rule, arch->dwarf_fp, -2 * word);
	rule_saved_at(&rule, arch->dwarf_return, -word);
	return rule;
}

bool arch_direct_call(const struct arch *arch, struct cursor code, int64_t *distance)
{
	uint8_t first = cursor_u8(&code);
	uint64_t bits = cursor_uint(&code, 4, false);
	bool is_arm = arch == &arch_aarch64;
	*distance = is_arm ? 4 * sign_extend(bits, 26) - 4 : sign_extend(bits, 32);
	return !code.failed &&
	       (is_arm ? bits >> 26 == 0x25 : !arch->has_link_register && first == 0xe8);
}

static bool is_saved(const struct rule *rule, unsigned reg)
{
	return rule->regs[reg].base == BASE_CFA && rule->regs[reg].load && !rule->regs[reg].after;
}

void rule_abridge(struct rule *rule, const struct arch *arch)
{
	const struct rule_value *sp = &rule->regs[arch->dwarf_sp];
	rule->brief.loads_fp = rule->restored >> arch->dwarf_fp & 1;
	rule->brief.return_offset = rule->regs[rule->return_column].offset;
	rule->brief.fp_offset = rule->regs[arch->dwarf_fp].offset;
	rule->brief.is_plain =
		rule->kind == RULE_STEP && !rule->signal_frame && !rule->cfa.load &&
		(rule->cfa.base == arch->dwarf_sp || rule->cfa.base == arch->dwarf_fp) &&
		(!(rule->restored >> arch->dwarf_sp & 1) ||
		 (sp->base == BASE_CFA && !sp->load && !sp->offset)) &&
		rule->restored >> rule->return_column & 1 && is_saved(rule, rule->return_column) &&
		(!rule->brief.loads_fp || is_saved(rule, arch->dwarf_fp));
}
