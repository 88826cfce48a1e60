#include "host/arch/arch.h"

static const struct arch *const arches[] = { &arch_x86_64, &arch_aarch64, &arch_i686, &arch_armv7 };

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
	if (!arch->has_frame_records)
		return (struct rule){ .kind = RULE_NONE };
	int32_t word = (int32_t)arch->word_bytes;
	struct rule rule = rule_step(arch->dwarf_fp, 2 * word, arch->dwarf_return);
	rule_saved_at(&rule, arch->dwarf_fp, -2 * word);
	rule_saved_at(&rule, arch->dwarf_return, -word);
	return rule;
}
