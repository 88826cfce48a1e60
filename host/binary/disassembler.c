#include "host/binary/disassembler.h"

#include "host/base/library.h"

#define SONAME(major) SONAME_OF(major)
#define SONAME_OF(major) "libcapstone.so." #major
#define CAPSTONE(function) LIBRARY_FUNCTION(SONAME(CS_API_MAJOR), function)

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
		{ EM_PPC64, CS_ARCH_PPC,
		  CS_MODE_64 | (elf_file_is_big_endian(file) ? CS_MODE_BIG_ENDIAN : 0) },
		{ EM_S390, CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN },
	};
	*disassembler = (struct disassembler){ .file = file };
	ARRAY_EACH(kind, kinds) {
		if (kind->machine != file->header.e_machine ||
		    CAPSTONE(cs_open)(kind->arch, kind->mode, &disassembler->handle) != CS_ERR_OK)
			continue;
		CAPSTONE(cs_option)(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
		disassembler->decode = CAPSTONE(cs_disasm_iter);
		disassembler->set = CAPSTONE(cs_option);
		disassembler->instruction = mem_check(CAPSTONE(cs_malloc)(disassembler->handle));
	}
	return disassembler->instruction != NULL;
}

void disassembler_deinit(struct disassembler *disassembler)
{
	if (!disassembler->instruction)
		return;
	CAPSTONE(cs_free)(MEM_TAKE(disassembler->instruction), 1);
	CAPSTONE(cs_close)(&disassembler->handle);
}

const cs_insn *disassembler_at(struct disassembler *disassembler, uint64_t address)
{
	struct cursor code = elf_file_bytes_at(disassembler->file, address);
	if (!code.left || !disassembler->instruction ||
	    !disassembler->decode(disassembler->handle, &code.at, &code.left, &address,
				  disassembler->instruction))
		return NULL;
	return disassembler->instruction;
}

unsigned instruction_bytes(const struct elf_file *file, uint64_t address, bool thumb)
{
	struct cursor code = elf_file_bytes_at(file, address);
	uint8_t first = cursor_u8(&code);
	switch (file->header.e_machine) {
	case EM_ARM:
		return thumb && cursor_u8(&code) < 0xe8 ? 2 : 4;
	case EM_RISCV:
		return (first & 3) == 3 ? 4 : 2;
	case EM_S390:
		return first < 0x40 ? 2 : first < 0xc0 ? 4 : 6;
	default:
		return file->arch && file->arch->has_link_register ? 4 : 0;
	}
}
