// Turns what a recorded sample has of its stack into what the encoder takes: a call chain, the
// CPU's own record of calls, or registers and a copy of the stack.
#pragma once

#include "host/arch/arch.h"
#include "host/import/processes.h"
#include "host/import/records.h"

// Zero it, and choose its architecture. A raw sample points into it until the next one is made.
struct frames {
	const struct arch *arch;
	bool is_stand_in; // for an architecture whose registers are unknown
	bool has_callers; // some sample had more than its own address
	struct u64_vec kernel, user;
	uint64_t regs[REGS_MAX];
	struct buf stack;
};

void frames_deinit(struct frames *frames);

// From the machine's name as uname gives it, which may be NULL, and otherwise from a sample.
void frames_choose_arch(struct frames *frames, const char *machine,
			const struct recorded_sample *sample, const struct code_map *code);

void frames_make(struct frames *frames, const struct recorded_sample *sample,
		 struct recorded_process *process, struct raw_sample *raw,
		 struct sieve_rules *rules);
