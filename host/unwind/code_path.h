// One way through a function's code, and the unwind rule that follows from it.
#pragma once

#include "host/unwind/effect.h"

// A register's value, in terms of the registers where the way began.
struct path_value {
	uint8_t base; // a register, or one of those below
	bool loaded;  // it is the word at base + offset, plus `after`
	int32_t offset, after;
};

enum {
	VALUE_CONSTANT = DWARF_REGS,
	VALUE_UNKNOWN,
	VALUE_FRAME, // on x86: what sp became when it was last realigned or loaded
};

#define SPILLS_MAX 12

// The registers that a caller's rule may need, besides sp.
enum kept {
	KEPT_LINK,
	KEPT_FP,
	KEPT_THUMB_FP,
	KEPT_COUNT
};

struct code_path {
	uint64_t at;
	struct path_value regs[DWARF_REGS];
	struct path_value slots[KEPT_COUNT],
		saved[KEPT_COUNT]; // where each was stored, and as what
	bool sp_varies;		   // it was set from something other than itself
	// On x86: the value of VALUE_FRAME, and registers that were stored in the stack.
	struct path_value frame;
	uint8_t spill_count;
	struct spill {
		struct path_value address, value;
	} spills[SPILLS_MAX];
};

void code_path_init(struct code_path *path, uint64_t at);
void code_path_apply(struct code_path *path, const struct arch *arch, const struct effect *effect);

void code_path_pop(struct code_path *path, const struct arch *arch, uint64_t bytes);

// Goes on with `rest`, a path that began where this one has got to.
void code_path_append(struct code_path *path, const struct arch *arch,
		      const struct code_path *rest);

// Whether a frame pointer may have been set up, though not one that points at a frame record.
bool code_path_may_use_fp(const struct code_path *path, const struct arch *arch);

// For a path from a function's entry to here. `sp_varies` says that some other way moves sp.
bool code_path_rule_from_entry(const struct code_path *path, const struct arch *arch,
			       bool is_return, bool sp_varies, struct rule *rule);

// False for a path that reaches a return only by running on into another function.
bool code_path_returns(const struct code_path *path, const struct arch *arch);

// For a path from here through a return.
bool code_path_rule_to_return(const struct code_path *path, const struct arch *arch,
			      struct rule *rule);
