// Reads the stacks of waiting threads from outside, without waking them. Any user may do that to
// a process that they could trace. It gives only sp and pc of the registers, and those only until
// the thread is woken. From then until it runs, its stack is read from each place where it has
// slept before, and the host finds out which is right.
#pragma once

#include "sonde/map.h"
#include "target-agent/family.h"

#define SLEEP_PLACES_MAX 8

struct sleep_place {
	uint64_t sp, pc;
};

struct sleep_places {
	uint32_t owner, len;
	uint64_t top;	    // of the stack that they are in; 0 if unknown
	uint64_t blockings; // the kernel's count for the thread, at the last look
	struct sleep_place at[SLEEP_PLACES_MAX]; // the latest first
};

struct sleeper {
	uint32_t pid, tid;
	uint32_t cpu; // that it left, plus one; 0 if no switch told of it
};

// All zeros is empty. One worker uses it.
struct sleepers {
	struct map unseen; // by tid: the `cpu` and the pid, plus one, of each thread to look at
	VEC(struct sleeper) due;	 // those of this round
	uint64_t misses;		 // threads that ran again before their stack was read
	struct sleep_places *of_threads; // a cache, by tid
	struct sleep_places of_process;	 // of the one that was last found asleep, from a top of 0
	// The look under way.
	uint64_t began_ns;
	struct sleep_places guesses; // that are left
	bool is_guessing;
	uint64_t regs[REGS_MAX];
	struct buf stack;
};

void sleepers_deinit(struct sleepers *sleepers);

// Learns from an item that is on its way to the encoder. A switch's stack gets its address.
void sleepers_follow(struct sleepers *sleepers, const Pb__Plan *plan,
		     const struct perf_sample *sample, struct extra *extra);

// Has a thread looked at in the next round.
void sleepers_add(struct sleepers *sleepers, uint32_t pid, uint32_t tid);

// The same for every thread of the family: no switch tells of one that sleeps, or runs, on.
void sleepers_call_roll(struct sleepers *sleepers, struct family *family);

// A round looks once at each thread that has left its CPU, and has not been looked at since.
void sleepers_round_begin(struct sleepers *sleepers);

// Gives the round's next item; false if none is left. The sample lasts until the next call.
bool sleepers_next(struct sleepers *sleepers, const Pb__Plan *plan, struct perf_sample *sample,
		   struct extra *extra);

// From the text of /proc/TID/syscall; false for a thread that is not asleep.
struct sleeping_call {
	long number;
	uint64_t first_argument, sp, pc;
};

bool sleeping_call_parse(const char *text, struct sleeping_call *call);
