// Gathers the evidence for deep_join.h from one thread's items: its whole samples, and the agent's
// reads of the outer part of its stack.
#pragma once

#include "host/unwind/deep_join.h"

// All zeros at first.
struct deep_watch {
	struct deep_join join;
	uint32_t items;
	unsigned reads;	    // how many it has met
	uint32_t read_item; // for which the last was made
	bool read_is_of_sleeper;
	// The stack that the last read showed, until the next sample says whether it was live.
	uint32_t unconfirmed;
	uint64_t unconfirmed_start; // of that read
	bool unconfirmed_opens;
	uint64_t deep_until_us; // a sample before this time continues a run of deep ones
	struct walked_frames frames;
};

// Where a sample's own frames end, and how a read would continue them.
struct stack_cut {
	struct walk walk;
	size_t own;	     // how many frames the sample has up to there
	size_t outer;	     // how many of its outermost it has beyond the missing part
	bool ends_at_switch; // the missing part ends at a RULE_STACK_SWITCH, not at the root
};

void deep_watch_deinit(struct deep_watch *watch);

// Give one of these each item that has a stack. The first gives the number of the cut, or 0.
uint32_t deep_watch_cut(struct deep_watch *watch, struct decoded_thread *thread,
			const struct stack_cut *cut, const struct walked_frames *frames);
void deep_watch_other(struct deep_watch *watch, struct code_book *book,
		      struct decoded_thread *thread,
		      const struct walked_frames *complete); // may be NULL
