// Turns samples into chunks. One thread uses an encoder.
#pragma once

#include "proto/extra.h"
#include "proto/sieve.h"

#define TASK_NAME_BYTES 64

struct sample_layout {
	const char *arch;
	uint64_t period_ns;
	uint64_t register_mask;
	uint32_t sp_register, pc_register;
};

struct sample_thread {
	uint64_t serial; // differs after any change to the rest
	uint32_t pid, tid, space;
	char name[TASK_NAME_BYTES], process[TASK_NAME_BYTES];
};

struct address_list {
	const uint64_t *at;
	size_t len;
};

// A sample as the kernel gave it.
struct raw_sample {
	uint64_t time_ns;
	uint32_t cpu;
	bool in_kernel;
	const uint64_t *regs; // one for each bit of the mask; NULL if there is no user part
	const uint8_t *stack; // from sp
	size_t stack_bytes;
	struct address_list kernel_chain, user_chain; // innermost first
	const struct extra *extra;		      // NULL for a tick of the timer
};

struct encoder *encoder_create(const struct sample_layout *layout, uint32_t lane);
void encoder_destroy(struct encoder *encoder);

void encoder_sample(struct encoder *encoder, const struct sample_thread *thread,
		    const struct sieve_rules *rules, const struct raw_sample *sample);

// Adds a later reading of part of a thread's stack, for the samples that follow it in the chunk.
void encoder_peek(struct encoder *encoder, const struct sample_thread *thread,
		  const struct sieve_rules *rules, uint64_t address, const uint8_t *bytes,
		  size_t len);

// Check these after each sample or peek: they keep the output within the decoder's limits.
bool encoder_chunk_is_full(const struct encoder *encoder);
bool encoder_segment_is_full(const struct encoder *encoder);

// The regions that the chunk in progress is the first of its segment to touch.
const Pb__Definitions__Region *encoder_new_regions(const struct encoder *encoder, size_t *count);

// Ends the chunk; false if it is empty. The chunk's data lasts until the next call.
bool encoder_flush(struct encoder *encoder, Pb__Chunk *chunk);

// Starts a segment that depends on nothing earlier. Flush first.
void encoder_restart(struct encoder *encoder);

// The value of one register in a raw sample.
static inline uint64_t raw_register(const uint64_t *regs, uint64_t mask, unsigned number)
{
	return regs[__builtin_popcountll(mask & ((UINT64_C(1) << number) - 1))];
}
