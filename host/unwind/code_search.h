// Follows the ways through code for the code reader, within its budget.
#pragma once

#include "host/unwind/code_path.h"
#include "host/unwind/code_reader.h"

enum {
	ANSWER_YES = 1,
	ANSWER_NO
};

VEC_DECLARE(code_paths, struct code_path);

// What one pass over all of a function has found, so that no address in it needs another.
struct code_survey {
	// By address and by whether a call ends there: which of `marks` leads to it in a few steps.
	struct map reached;
	struct code_paths marks;
	struct code_path computed;
	bool unsure, sp_varies;
	bool sp_drifts; // two ways reach one place with different frames, as a loop of pushes does
};

struct code_search {
	struct code_reader *reader;
	uint64_t goal; // the address to reach; 0 to reach a return
	bool after_call;
	uint64_t start, end; // stay within these
	unsigned depth;
	uint16_t popped; // by the return that was reached, or by the call before the first address
	bool unsure;	 // some way could not be followed
	bool sp_varies;	 // on some way
	// Where the deepest frame was seen to jump through a table; `at` is 0 if none was.
	struct code_path computed;
	struct code_survey *survey; // to fill in; may be NULL
	const struct map *exits;    // by address, paths from there through a return; may be NULL
	bool leaves;		    // some way returns, or jumps out of its bounds
	bool passes_computed;	    // a computed jump is taken to go on to what follows it
	bool skims; // callees are not read where the tables show whether the caller goes on
	uint64_t goal_slack; // so many bytes after the goal are as good
	bool calls_tail;     // some way leaves by a jump that was not followed
};

// Reads one instruction. The reader must have steps left.
void code_search_step(struct code_reader *reader, uint64_t address, struct effect *effect);

// The next instruction, further back than `*back` bytes, that could end at an address.
bool code_search_before(struct code_reader *reader, uint64_t address, unsigned *back,
			struct effect *effect);

// Follows every way from an address, breadth first, until one reaches the goal.
bool code_search_run(struct code_search *search, uint64_t from, struct code_path *found);

// The survey of the code that a search is bounded by. It lasts until the next call.
const struct code_survey *code_search_survey(const struct code_search *search);

// As code_search_run() from the search's start to its goal, but by way of the survey.
bool code_search_recall(struct code_search *search, struct code_path *found);

void code_surveys_free(struct code_reader *reader);

// False only for a function that is seen never to return.
bool code_search_returns(struct code_reader *reader, uint64_t callee);
