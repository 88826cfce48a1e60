// What one instruction does to control flow, sp, the frame pointer and the link register.
#pragma once

#include "host/binary/disassembler.h"

enum flow {
	FLOW_NEXT,
	FLOW_PADDING, // the same, for what assemblers put between functions
	FLOW_BRANCH,  // to `target`, or on
	FLOW_JUMP,
	FLOW_CALL,     // `target` is 0 if it is computed
	FLOW_RETURN,   // also a jump through the GOT, which is a tail call
	FLOW_COMPUTED, // a jump that cannot be followed
	FLOW_TRAP,
};

enum change {
	CHANGE_NONE,
	CHANGE_FROM_SP, // becomes sp + offset
	CHANGE_FROM_FP,
	CHANGE_LOAD,  // from sp + offset
	CHANGE_STORE, // to sp + offset; the register itself stays
	CHANGE_ZERO,
	CHANGE_OTHER,
};

// Offsets count from the registers as they were before the instruction.
struct register_change {
	enum change how;
	int64_t offset;
};

struct effect {
	enum flow flow;
	uint64_t next, target;
	struct register_change sp, fp, link;
	bool loads_via_fp; // `leave`: the load of fp is from fp, not sp
};

// For x86 and aarch64. An unknown instruction is a trap on x86, and changes nothing on aarch64.
struct effect effect_at(struct disassembler *disassembler, uint64_t address);
