// Estimates what is not known of the waits that no look fell into, from those that one did.
//
// Looks come at random times, so among waits of one length each is as likely as any other to be
// looked at, whatever its stack. Those that were are thus a fair sample of their stratum, and the
// rest of the stratum is dealt out to them evenly.
#pragma once

#include "host/replay/concurrency.h"
#include "host/replay/wait_site.h"

enum wait_role {
	WAIT_MISSED,  // it needs an estimate
	WAIT_SAMPLED, // it was looked at, be it in vain, or its stack came with its switch
	WAIT_KNOWN,   // all is known of it, and not by chance, so it stands for no other
	WAIT_ESTIMATED,
};

// Only a kernel that does not flag preemption leaves this open.
enum wait_cause {
	CAUSE_UNKNOWN,
	CAUSE_BLOCKED,
	CAUSE_PREEMPTED,
};

// A time that a thread spent off its CPU.
struct wait {
	struct stretch stretch;
	uint32_t thread, cpu;
	uint32_t group;	       // waits of one group stand for each other
	uint32_t pool;	       // and where that has too few samples, those of its pool
	uint32_t previous_us;  // the length of the thread's previous wait
	uint32_t run_us;       // how long the thread has run since that
	uint32_t place;	       // stands for the sp, pc and lock that a look found; 0 if none did
	uint32_t last_guess;   // at its stack, as wait_looks.h numbers them; 0 for none
	struct wait_site site; // the stack is 0 where none is known
	uint8_t role, cause;
	bool truncated;
	bool may_be_lengthened; // by its look, if the agent then had the thread's CPU
	bool is_inferred;	// it has a stack that was not seen
	bool lacks_object; // the stack was found after the wake-up, when the lock no longer shows
};

VEC_DECLARE(wait_vec, struct wait);

static inline uint64_t wait_length_us(const struct wait *wait)
{
	return wait->stretch.end_us - wait->stretch.begin_us;
}

// The waits are in order of time within each thread. One that no sample can stand for stays
// missed. It gives the sum of the squares of the microseconds that each sample got, whose root is
// at least two standard deviations of any stack's time.
double waits_estimate(struct wait_vec *waits);
