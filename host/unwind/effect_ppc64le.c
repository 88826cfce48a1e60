// Only what prologues and epilogues use is followed; the back chain serves for the rest.
#include "host/unwind/effect.h"

enum opcode {
	OP_ADD_IMMEDIATE = 14,
	OP_BRANCH_IF = 16,
	OP_BRANCH = 18,
	OP_BRANCH_TO_REGISTER,
	OP_EXTENDED = 31,
	OP_LOAD = 58,
	OP_STORE = 62,
};

// The second part of the last and of the register branches.
enum {
	TO_LINK = 16,
	STORE_INDEXED_AND_UPDATE = 181,
	ADD = 266,
	OR = 444,
	TO_COUNT = 528,
};

#define READ_LINK 0x7c0802a6
#define WRITE_LINK 0x7c0803a6
#define ALWAYS 0x14
#define TRAP 0x7fe00008
#define NOP 0x60000000

static void branch_effect(uint32_t bits, uint64_t address, struct effect *effect)
{
	enum opcode opcode = bits >> 26;
	unsigned second = bits >> 1 & 0x3ff;
	if (opcode != OP_BRANCH_TO_REGISTER) {
		effect->flow = FLOW_JUMP;
		effect->target =
			address + (uint64_t)sign_extend(bits & ~3U, opcode == OP_BRANCH ? 26 : 16);
	} else if (second == TO_LINK || second == TO_COUNT) {
		effect->flow = second == TO_LINK ? FLOW_RETURN : FLOW_COMPUTED;
	} else {
		return;
	}
	if (opcode != OP_BRANCH && (bits >> 21 & ALWAYS) != ALWAYS)
		effect->skip = effect->next;
	if (bits & 1 && effect->target == effect->next) // it only reads the pc
		effect_add(effect, CHANGE_UNKNOWN, arch_ppc64le.dwarf_return, 0, 0);
	else if (bits & 1)
		effect->flow = FLOW_CALL;
}

void ppc64le_effect(uint32_t bits, uint64_t address, struct effect *effect)
{
	enum opcode opcode = bits >> 26;
	unsigned sp = arch_ppc64le.dwarf_sp;
	unsigned link = arch_ppc64le.dwarf_return;
	unsigned reg = bits >> 21 & 31;
	unsigned base = bits >> 16 & 31;
	unsigned second = opcode == OP_EXTENDED ? bits >> 1 & 0x3ff : 0;
	int64_t offset = sign_extend(bits & ~3U, 16);
	if (opcode == OP_BRANCH || opcode == OP_BRANCH_IF || opcode == OP_BRANCH_TO_REGISTER) {
		branch_effect(bits, address, effect);
	} else if (bits == TRAP || bits == NOP) {
		effect->flow = bits == NOP ? FLOW_PADDING : FLOW_TRAP;
	} else if ((bits & 0xfc1fffff) == READ_LINK) {
		effect_add(effect, CHANGE_ADD, reg, link, 0);
	} else if ((bits & 0xfc1fffff) == WRITE_LINK) {
		effect_add(effect, CHANGE_ADD, link, reg, 0);
	} else if (opcode == OP_ADD_IMMEDIATE) {
		effect_add(effect, base ? CHANGE_ADD : CHANGE_UNKNOWN, reg, base,
			   sign_extend(bits, 16));
	} else if (opcode == OP_LOAD) {
		effect_add(effect, CHANGE_LOAD, reg, base, offset);
	} else if (opcode == OP_STORE) {
		effect_add(effect, CHANGE_STORE, reg, base, offset);
		if (bits & 1)
			effect_add(effect, CHANGE_ADD, base, base, offset);
	} else if (second == OR && reg == (bits >> 11 & 31)) {
		effect_add(effect, CHANGE_ADD, base, reg, 0);
	} else if ((second == STORE_INDEXED_AND_UPDATE && base == sp) ||
		   (second == ADD && reg == sp)) {
		effect_add(effect, CHANGE_UNKNOWN, sp, 0, 0);
	}
}
