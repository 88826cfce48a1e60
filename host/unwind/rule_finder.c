#include "host/unwind/rule_finder.h"

#include "host/unwind/cfi.h"

#define ENTRY_CODE_BYTES 128

void rule_finder_init(struct rule_finder *finder, struct binary *binary)
{
	*finder = (struct rule_finder){ .binary = binary,
					.eh_frame = dwarf_getcfi_elf(binary->file.elf) };
}

void rule_finder_deinit(struct rule_finder *finder)
{
	dwarf_cfi_end(finder->eh_frame);
}

// The dynamic loader's entry code does not say that it is the first frame. Old linkers gave plain
// libraries an entry point too, which means nothing.
static bool is_entry_code(const struct binary *binary, uint64_t address)
{
	const struct elf_file *file = &binary->file;
	GElf_Phdr interpreter;
	uint64_t entry = file->header.e_entry & ~UINT64_C(1);
	if (!entry || address - entry >= ENTRY_CODE_BYTES ||
	    (elf_file_dynamic(file, DT_NEEDED) && !elf_file_segment(file, PT_INTERP, &interpreter)))
		return false;
	const struct code_span *span = code_spans_find(&binary->spans, entry);
	return span ? address < span->end : !code_spans_find(&binary->spans, address);
}

struct rule rule_finder_find(struct rule_finder *finder, uint64_t address, bool is_return)
{
	struct binary *binary = finder->binary;
	const struct arch *arch = binary->file.arch;
	struct rule rule = { .kind = RULE_NONE };
	if (!arch)
		return rule;
	if (arch->signal_rule &&
	    arch->signal_rule(elf_file_bytes_at(&binary->file, address), &rule)) {
		rule.signal_frame = true;
		return rule;
	}
	address -= is_return;
	if (is_entry_code(binary, address))
		return (struct rule){ .kind = RULE_ROOT };
	if (cfi_rule(finder->eh_frame, arch, address, &rule))
		return rule;
	if (binary_is_stub(binary, address))
		return arch_entry_rule(arch);
	return arch_frame_pointer_rule(arch);
}
