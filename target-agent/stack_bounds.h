// Where a thread's stack lies, and reading the part of it that the kernel's copy did not reach.
#pragma once

#include "proto/encoder.h"

// All zeros means that nothing is known yet.
struct stack_bounds {
	uint64_t top, bottom; // of the thread's own stack; 0 where unknown
	unsigned top_tries;
	bool bottom_sought;
	uint64_t touched_at; // the last cut that was read from outside
	struct {
		uint64_t round, start;
	} peeks[2];	     // the last for a running thread, and for a sleeping one
	unsigned peeks_away; // made while it ran on another stack
};

// One sample's copy of the stack.
struct stack_copy {
	const struct sample_thread *thread;
	uint64_t sp;
	const uint8_t *bytes;
	size_t len;
	bool full;    // as long as was asked for
	bool is_wait; // the thread was going to sleep, or slept
};

// Sets the bounds in `rules`, asking the kernel about the thread where it has to.
void stack_bounds_apply(struct stack_bounds *bounds, const struct stack_copy *copy,
			struct sieve_rules *rules);

// If the copy lacks the stack's outer part, reads that now and gives it to the encoder. Once in a
// round is enough: all of a round's samples were taken before the round began. Gives
// the bytes of a read that should be repeated soon, or 0.
size_t stack_bounds_peek(struct stack_bounds *bounds, const struct stack_copy *copy,
			 const struct sieve_rules *rules, uint64_t round, struct encoder *encoder,
			 struct buf *scratch);

// The host joins a stack only to callers that many reads have shown, so while stacks are deep a
// lane's rounds come sooner. All zeros at first.
struct peek_pace {
	uint64_t rounds;   // with such reads
	uint64_t round_ns; // of the last
	size_t bytes;	   // that it read
};

void peek_pace_add(struct peek_pace *pace, uint64_t round_ns, size_t bytes);

// The longest wait after the round that began at `round_ns`; `otherwise` if stacks are not deep.
unsigned peek_pace_ms(const struct peek_pace *pace, uint64_t round_ns, unsigned otherwise);
