#include "host/unwind/exidx.h"

enum {
	REG_SP = 13,
	REG_LR,
	REG_PC
};

#define ENTRY_BYTES 8
#define CANNOT_UNWIND 1
#define COMPACT 0x80000000U
#define OPCODE_FINISH 0xb0
#define FRAME_MAX_BYTES (1 << 30)

static uint32_t word_take(struct cursor *in, const struct elf_file *file)
{
	return (uint32_t)cursor_uint(in, 4, elf_file_is_big_endian(file));
}

// A 31-bit signed offset from the word's own address.
static uint32_t target_of(uint32_t word, uint64_t word_address)
{
	return (uint32_t)word_address + (word & 0x7fffffff) + (word & 0x40000000 ? 0x80000000 : 0);
}

static bool entry_find(const struct elf_file *file, uint64_t address, uint64_t *entry)
{
	GElf_Phdr table;
	if (!elf_file_segment(file, PT_ARM_EXIDX, &table))
		return false;
	uint64_t low = 0;
	uint64_t high = table.p_filesz / ENTRY_BYTES;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		struct cursor in = elf_file_bytes_at(file, table.p_vaddr + middle * ENTRY_BYTES);
		if (target_of(word_take(&in, file), table.p_vaddr + middle * ENTRY_BYTES) <=
		    address)
			low = middle + 1;
		else
			high = middle;
	}
	*entry = table.p_vaddr + (low - 1) * ENTRY_BYTES;
	return low > 0;
}

static void bytes_put(struct buf *opcodes, uint32_t word, unsigned count)
{
	while (count--)
		VEC_PUSH(opcodes, (uint8_t)(word >> 8 * count));
}

static bool opcodes_read(const struct elf_file *file, uint64_t entry, struct buf *opcodes)
{
	struct cursor in = elf_file_bytes_at(file, entry + 4);
	uint32_t word = word_take(&in, file);
	if (word == CANNOT_UNWIND)
		return false;
	if (!(word & COMPACT)) {
		in = elf_file_bytes_at(file, target_of(word, entry + 4));
		word = word_take(&in, file);
	}
	unsigned more = 0;
	if (!(word & COMPACT)) { // a personality routine, which every compiler follows with this
		word = word_take(&in, file);
		more = word >> 24;
		bytes_put(opcodes, word, 3);
	} else if (word >> 24 & 0x0f) {
		more = word >> 16 & 0xff;
		bytes_put(opcodes, word, 2);
	} else {
		bytes_put(opcodes, word, 3);
	}
	while (more--)
		bytes_put(opcodes, word_take(&in, file), 4);
	return !in.failed;
}

// The rule's CFA serves as the virtual sp, and is the caller's sp at the end.
static void pop(struct rule *rule, unsigned mask)
{
	for (unsigned reg = 0; reg <= REG_PC; reg++) {
		if (!(mask >> reg & 1))
			continue;
		rule_restore(rule, reg,
			     (struct rule_value){ .base = rule->cfa.base,
						  .load = true,
						  .offset = rule->cfa.offset });
		rule->cfa.offset += 4;
	}
}

static bool execute(struct rule *rule, uint8_t opcode, struct cursor *in)
{
	if (opcode < 0x80) {
		rule->cfa.offset += (opcode & 0x40 ? -4 : 4) * ((opcode & 0x3f) + 1);
	} else if (opcode < 0x90) {
		unsigned mask = (opcode & 0x0fU) << 12 | (unsigned)cursor_u8(in) << 4;
		pop(rule, mask);
		return mask != 0;
	} else if (opcode < 0xa0) {
		rule->cfa = (struct rule_value){ .base = opcode & 0x0f };
		return rule->cfa.base < REG_SP && !(rule->restored >> rule->cfa.base & 1);
	} else if (opcode < 0xb0) {
		pop(rule, ((2U << (opcode & 7)) - 1) << 4 | (opcode & 8 ? 1U << REG_LR : 0));
	} else if (opcode == 0xb1) {
		pop(rule, cursor_u8(in) & 0x0f);
	} else if (opcode == 0xb2) {
		rule->cfa.offset += 0x204 + (int32_t)(cursor_varint(in) & 0xffffff) * 4;
	} else if (opcode == 0xb3 || opcode == 0xc8 || opcode == 0xc9) { // floating-point registers
		rule->cfa.offset += 8 * ((cursor_u8(in) & 0x0f) + 1) + (opcode == 0xb3 ? 4 : 0);
	} else if ((opcode & 0xf8) == 0xb8 || (opcode & 0xf8) == 0xd0) {
		rule->cfa.offset += 8 * ((opcode & 7) + 1) + (opcode < 0xc0 ? 4 : 0);
	} else {
		return false;
	}
	return true;
}

bool exidx_rule(const struct elf_file *file, uint64_t address, struct rule *rule)
{
	SCOPED_BUF struct buf opcodes = { 0 };
	uint64_t entry;
	if (file->header.e_machine != EM_ARM || !entry_find(file, address, &entry) ||
	    !opcodes_read(file, entry, &opcodes))
		return false;
	*rule = rule_step(REG_SP, 0, REG_LR);
	for (struct cursor in = cursor_over(opcodes.at, opcodes.len); in.left;) {
		uint8_t opcode = cursor_u8(&in);
		if (opcode == OPCODE_FINISH)
			break;
		if (!execute(rule, opcode, &in) || in.failed ||
		    abs(rule->cfa.offset) > FRAME_MAX_BYTES)
			return false;
	}
	// Only a signal's trampoline restores sp and the pc.
	if (rule->restored >> REG_PC & 1)
		rule->return_column = REG_PC;
	rule->signal_frame = rule->restored >> REG_SP & 1;
	return true;
}
