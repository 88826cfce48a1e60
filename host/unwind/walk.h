// Steps through the frames of one sieved stack.
#pragma once

#include "host/arch/arch.h"
#include "proto/decoder.h"

#define WALK_FRAMES_MAX (1U << 18)

// An address of code, looked up once.
struct site {
	const struct rule *rule;
	uint32_t location; // the caller's own name for it
	bool varies;	   // with time, so that it must be looked up for each sample
};

// What the codes of one segment mean.
struct code_book {
	const struct decoder *decoder;
	struct site (*site)(struct code_book *book, uint32_t code, bool is_return);
};

struct word {
	enum {
		WORD_UNKNOWN,
		WORD_CODE,
		WORD_ADDRESS
	} kind;
	uint64_t value;
};

// A walk is at one frame. It can be copied, to go on from there in more than one way.
struct walk {
	struct code_book *book;
	const struct arch *arch;
	struct word regs[DWARF_REGS];
	uint64_t sp;
	struct site site;
	bool interrupted; // the frame made no call: it is the first, or a signal hit it
	bool stood_still; // the last step left sp as it was
	unsigned stack_switches;
};

// A frame, and where its return address was found; `slot` is 0 for one in a register.
struct walked_frame {
	uint32_t location, code;
	uint64_t slot;
};

VEC_DECLARE(walked_frames, struct walked_frame);

enum walk_end {
	WALK_ROOT,
	WALK_BEYOND, // the next frame lies outside the window, or on another stack
	WALK_STUCK,
};

// Starts at a sample's innermost frame; false if it has no pc. `kernel` is the target's own.
bool walk_begin(struct walk *walk, struct code_book *book, const struct arch *kernel,
		const struct decoded_thread *thread);

// Moves to the caller; or says why not, and stays.
bool walk_step(struct walk *walk, struct stack_window *window, struct walked_frame *frame,
	       enum walk_end *end);

// Appends the callers, innermost first, and stays at the last that it found.
enum walk_end walk_outward(struct walk *walk, struct stack_window *window,
			   struct walked_frames *frames);

static inline struct word word_decode(const struct decoder *decoder, sieved_t sieved, uint64_t base,
				      unsigned word_bytes)
{
	if (!sieved)
		return (struct word){ WORD_UNKNOWN, 0 };
	if (!sieved_is_code(sieved))
		return (struct word){ WORD_ADDRESS, sieved_address(sieved, base, word_bytes) };
	const struct decoded_code *code = &decoder->codes.at[sieved_code(sieved)];
	if (decoder->regions.at[code->region].kind == REGION(STACK))
		return (struct word){ WORD_ADDRESS, code->offset };
	return (struct word){ WORD_CODE, sieved_code(sieved) };
}

// False outside the window.
static inline bool walk_read(const struct walk *walk, struct stack_window *window, uint64_t address,
			     struct word *word)
{
	sieved_t sieved;
	if (!stack_window_read(window, address, &sieved))
		return false;
	*word = word_decode(walk->book->decoder, sieved, address, window->word_bytes);
	return true;
}
