// What one instruction does to control flow, and to the registers that lead to the caller.
#pragma once

#include "host/binary/disassembler.h"

#define CHANGES_MAX 18

enum flow {
	FLOW_NEXT,
	FLOW_PADDING, // the same, for what assemblers put between functions
	FLOW_BRANCH,  // to `target`, or on
	FLOW_JUMP,
	FLOW_CALL,     // `target` is 0 if it is computed
	FLOW_RETURN,   // or a tail call through the GOT; on x86, `target` is the bytes it pops
	FLOW_COMPUTED, // a jump that cannot be followed
	FLOW_TRAP,
};

enum change_kind {
	CHANGE_ADD,	     // reg = base + offset
	CHANGE_ADD_REGISTER, // reg = base + the register numbered `offset`
	CHANGE_SUBTRACT_REGISTER,
	CHANGE_LOAD, // reg = the word at base + offset
	CHANGE_STORE,
	CHANGE_CONSTANT, // reg = offset
	CHANGE_UNKNOWN,
};

// Registers have DWARF's numbers.
struct change {
	enum change_kind kind;
	unsigned reg, base;
	int64_t offset;
};

// On 32-bit Arm, the addresses of Thumb code have their low bit set.
struct effect {
	enum flow flow;
	uint64_t next, target;
	uint64_t skip;	   // where the program goes on if the instruction's condition fails, or 0
	bool is_tail_call; // with FLOW_RETURN
	unsigned count;
	struct change changes[CHANGES_MAX]; // one after the other
};

static inline void effect_add(struct effect *effect, enum change_kind kind, unsigned reg,
			      unsigned base, int64_t offset)
{
	if (effect->count < CHANGES_MAX && reg < DWARF_REGS)
		effect->changes[effect->count++] =
			base < DWARF_REGS      ? (struct change){ kind, reg, base, offset }
			: kind == CHANGE_STORE ? (struct change){ CHANGE_ADD, reg, reg, 0 }
					       : (struct change){ CHANGE_UNKNOWN, reg, 0, 0 };
}

// An unknown instruction changes nothing. On x86 it is a trap, unless it is a vector one.
void effect_at(struct disassembler *disassembler, uint64_t address, struct effect *effect);

// Each architecture's part of that. Where it is given bits, `next` is already set.
void x86_effect(const cs_insn *instruction, const struct arch *arch, struct effect *effect);
void aarch64_effect(const cs_insn *instruction, struct effect *effect);
void armv7_effect(struct disassembler *disassembler, uint64_t address, struct effect *effect);
void riscv64_effect(uint32_t bits, uint64_t address, struct effect *effect);
void ppc64le_effect(uint32_t bits, uint64_t address, struct effect *effect);
void s390x_effect(uint64_t bits, uint64_t address, struct effect *effect);

// Whether it stores 16 bytes, and if so where.
bool x86_stores_vector(const cs_insn *instruction, const struct arch *arch, struct change *store);

// The length of a vector instruction, of which capstone 4 lacks many; 0 for any other.
unsigned x86_vector_bytes(struct cursor code, const struct arch *arch);

static inline bool instruction_in_group(const cs_insn *instruction, uint8_t group)
{
	return memchr(instruction->detail->groups, group, instruction->detail->groups_count) !=
	       NULL;
}
