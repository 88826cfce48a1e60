// How to step from one frame to its caller, at one address.
#pragma once

#include "sonde/base.h"

#define DWARF_REGS 34 // the integer registers, a link register, and a column for a signal's pc
#define BASE_CFA 255  // the caller's sp at the call, in place of a register
#define BASE_DATA 253 // a CFA is loaded from a place that depends on the program's data

// base + offset, or with `load`, the word at that address plus `after`. This one shape holds every
// DWARF expression that does not depend on a program's data, which the sieve does not keep.
struct rule_value {
	uint8_t base;
	bool load;
	int32_t offset, after;
};

enum rule_kind {
	RULE_NONE, // nothing is known
	RULE_STEP,
	RULE_ROOT,	   // the thread's first frame
	RULE_STACK_SWITCH, // the caller is on another stack, which only frame pointers lead to
};

// Frames at which a stack is continued in a way of its own.
enum rule_role {
	ROLE_NONE,
	ROLE_GO_GROWTH,	  // a RULE_ROOT: the system stack begins here when a goroutine's must grow
	ROLE_GO_CALLBACK, // a RULE_STACK_SWITCH that also describes its frame, like a RULE_STEP
};

struct rule {
	enum rule_kind kind;
	enum rule_role role;
	bool is_planted;   // a return address that no call precedes; it names the code after it
	bool is_guess;	   // such as the frame pointer, where nothing says that the code keeps one
	bool signal_frame; // the caller was interrupted, so its pc is no return address

	bool frame_record; // there is one, although the CFA does not depend on it
	bool passes_fp;	   // there is none, and the frame pointer is still the caller's
	bool is_measured;  // the CFA's register is not sp, and lies `frame_bytes` above it
	uint8_t return_column;
	uint32_t frame_bytes;
	// What a step needs of a plain rule: its CFA counts from sp or the frame pointer, and the
	// return address and any frame pointer are saved beside it. Only rule_abridge() sets it.
	struct {
		bool is_plain, loads_fp;
		int32_t return_offset, fp_offset;
	} brief;
	struct rule_value cfa;
	uint64_t restored; // a bit for each of `regs` that is set; the others keep their values
	struct rule_value regs[DWARF_REGS];
};

static inline struct rule rule_step(unsigned cfa_register, int32_t cfa_offset,
				    unsigned return_column)
{
	return (struct rule){
		.kind = RULE_STEP,
		.return_column = (uint8_t)return_column,
		.cfa = { .base = (uint8_t)cfa_register, .offset = cfa_offset },
	};
}

static inline void rule_restore(struct rule *rule, unsigned reg, struct rule_value value)
{
	rule->restored |= UINT64_C(1) << reg;
	rule->regs[reg] = value;
}

// The register was saved at this offset from the CFA.
static inline void rule_saved_at(struct rule *rule, unsigned reg, int32_t offset)
{
	rule_restore(rule, reg,
		     (struct rule_value){ .base = BASE_CFA, .load = true, .offset = offset });
}
