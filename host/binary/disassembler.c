#include "host/binary/disassembler.h"

bool disassembler_init(struct disassembler *disassembler, const struct elf_file *file, bool thumb)
{
	const struct {
		uint16_t machine;
		cs_arch arch;
		cs_mode mode;
	} kinds[] = {
		{ EM_X86_64, CS_ARCH_X86, CS_MODE_64 },
		{ EM_386, CS_ARCH_X86, CS_MODE_32 },
		{ EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM },
		{ EM_ARM, CS_ARCH_ARM, thumb ? CS_MODE_THUMB : CS_MODE_ARM },
	};
	*disassembler = (struct disassembler){ .file = file };
	ARRAY_EACH(kind, kinds) {
		if (kind->machine != file->header.e_machine ||
		    cs_open(kind->arch, kind->mode, &disassembler->handle) != CS_ERR_OK)
			continue;
		cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
		disassembler->instruction = mem_check(cs_malloc(disassembler->handle));
	}
	return disassembler->instruction != NULL;
}

void disassembler_deinit(struct disassembler *disassembler)
{
	if (!disassembler->instruction)
		return;
	cs_free(MEM_TAKE(disassembler->instruction), 1);
	cs_close(&disassembler->handle);
}

const cs_insn *disassembler_at(struct disassembler *disassembler, uint64_t address)
{
	struct cursor code = elf_file_bytes_at(disassembler->file, address);
	if (!code.left || !disassembler->instruction ||
	    !cs_disasm_iter(disassembler->handle, &code.at, &code.left, &address,
			    disassembler->instruction))
		return NULL;
	return disassembler->instruction;
}
