#include "host/unwind/effect.h"

#define X86_POP_REGISTER 0x58 // plus its number

// 32-bit x86 has no other way to learn its pc than to call the next instruction, which pops it.
static bool only_reads_pc(const struct elf_file *file, const struct effect *effect)
{
	if (effect->flow != FLOW_CALL || effect->target != effect->next)
		return false;
	struct cursor code = elf_file_bytes_at(file, effect->next);
	return (cursor_u8(&code) & ~7) == X86_POP_REGISTER;
}

void effect_at(struct disassembler *disassembler, uint64_t address, struct effect *effect)
{
	const struct elf_file *file = disassembler->file;
	uint16_t machine = file->header.e_machine;
	bool thumb = file->arch->has_thumb && address & 1;
	unsigned bytes = instruction_bytes(file, address - thumb, thumb);
	struct cursor code = elf_file_bytes_at(file, address - thumb);
	uint64_t bits = cursor_uint(&code, bytes, elf_file_is_big_endian(file));
	effect->flow = FLOW_NEXT;
	effect->is_tail_call = false;
	effect->next = address + bytes;
	effect->target = effect->skip = effect->count = 0;
	if (bytes && !bits) {
		effect->flow = FLOW_TRAP;
	} else if (machine == EM_ARM) {
		armv7_effect(disassembler, address, effect);
	} else if (machine == EM_RISCV) {
		riscv64_effect((uint32_t)bits, address, effect);
	} else if (machine == EM_PPC64) {
		ppc64le_effect((uint32_t)bits, address, effect);
	} else if (machine == EM_S390) {
		s390x_effect(bits, address, effect);
	} else if (!disassembler_at(disassembler, address)) {
		effect->next += bytes ? 0 : x86_vector_bytes(code, file->arch);
		effect->flow = effect->next > address ? FLOW_NEXT : FLOW_TRAP;
	} else if (machine == EM_AARCH64) {
		aarch64_effect(disassembler->instruction, effect);
	} else {
		effect->next = address + disassembler->instruction->size;
		x86_effect(disassembler->instruction, file->arch, effect);
		if (only_reads_pc(file, effect)) {
			effect->flow = FLOW_NEXT;
			effect_add(effect, CHANGE_ADD, file->arch->dwarf_sp, file->arch->dwarf_sp,
				   -(int64_t)file->arch->word_bytes);
		}
	}
}
