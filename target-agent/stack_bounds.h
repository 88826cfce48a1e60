// Where a thread's stack lies, and reading the part of it that the kernel's copy did not reach.
#pragma once

#include "proto/encoder.h"

// All zeros means that nothing is known yet.
struct stack_bounds {
	uint64_t top, bottom; // of the thread's own stack; 0 where unknown
	unsigned top_tries;
	bool bottom_sought;
	uint64_t touched_at; // the last cut that was read from outside
	uint64_t peek_round, peek_start;
};

// One sample's copy of the stack.
struct stack_copy {
	const struct sample_thread *thread;
	uint64_t sp;
	const uint8_t *bytes;
	size_t len;
	bool full; // as long as was asked for
};

// Sets the bounds in `rules`, asking the kernel about the thread where it has to.
void stack_bounds_apply(struct stack_bounds *bounds, const struct stack_copy *copy,
			struct sieve_rules *rules);

// If the copy lacks the stack's outer part, reads that now and gives it to the encoder. Once in a
// round is enough: all of a round's samples were taken before the round began.
void stack_bounds_peek(struct stack_bounds *bounds, const struct stack_copy *copy,
		       const struct sieve_rules *rules, uint64_t round, struct encoder *encoder,
		       struct buf *scratch);
