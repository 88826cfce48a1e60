// Steps through the frames of one sieved stack.
#pragma once

#include <pthread.h>

#include "host/arch/arch.h"
#include "proto/decoder.h"

struct code_reader;

#define WALK_FRAMES_MAX (1U << 18)

// Among frames, the location of the seam at which a stack was joined.
#define LOCATION_GAP 0

// An address of code, looked up once.
struct site {
	const struct rule *rule;
	uint32_t location; // the caller's own name for it
	bool varies;	   // with time, so that it must be looked up for each sample
};

// Where the instructions behind a code are.
struct code_source {
	struct code_reader *reader; // NULL if no binary has them
	pthread_mutex_t *lock;	    // guards the reader
	uint32_t module;
	uint64_t address; // at link time; without a reader, the same for all of a function
	bool is_generated, is_vdso;
};

// See code_facts.h. All zeros is empty.
struct code_facts {
	struct map answers, rules;
};

// What the codes of one segment mean.
struct code_book {
	const struct decoder *decoder;
	struct site (*site)(struct code_book *book, uint32_t code, bool is_return);
	struct code_source (*source)(struct code_book *book, uint32_t code, bool is_return);
	// The location of the function that the call before a return address names, or
	// LOCATION_GAP.
	uint32_t (*callee)(struct code_book *book, uint32_t code);
	struct code_facts facts;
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
	uint32_t code;	  // of the site
	bool interrupted; // the frame made no call: it is the first, or a signal hit it
	bool stood_still; // the last step left sp as it was
	unsigned stack_switches;
	struct stack_window *beyond; // for what lies outside the window in use; may be NULL
};

// A frame, and where its return address was found; `slot` is 0 for one in a register.
struct walked_frame {
	uint32_t location;
	uint32_t code : 31, is_return : 1;
	uint64_t slot;
};

VEC_DECLARE(walked_frames, struct walked_frame);

void walked_frames_insert(struct walked_frames *frames, size_t at, struct walked_frame frame);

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

// Code that keeps no frame pointer leaves its caller's in place, and a guess then passes over that
// caller. False if the step to `site` shows this.
bool walk_guess_holds(const struct walk *walk, uint32_t code, struct site site);

// Whether a sound stack may stop a walk at this rule.
static inline bool walk_may_stop_at(const struct rule *rule)
{
	return rule->kind == RULE_NONE || rule->is_guess || rule->cfa.load;
}

// Where the frame's return address is; 0 if that is unknown, or a register.
uint64_t walk_return_slot(const struct walk *walk, struct stack_window *window);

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
	if (!stack_window_read(window, address, &sieved) &&
	    !(walk->beyond && stack_window_read(walk->beyond, address, &sieved)))
		return false;
	*word = word_decode(walk->book->decoder, sieved, address, window->word_bytes);
	return true;
}

static inline bool walk_finds_code(const struct walk *walk, struct stack_window *window,
				   uint64_t address)
{
	struct word word;
	return walk_read(walk, window, address, &word) && word.kind == WORD_CODE;
}
