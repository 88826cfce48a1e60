// Follows the ways through code for the code reader, within its budget.
#pragma once

#include "host/unwind/code_path.h"
#include "host/unwind/code_reader.h"

enum {
	ANSWER_YES = 1,
	ANSWER_NO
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
};

// Reads one instruction. The reader must have steps left.
void code_search_step(struct code_reader *reader, uint64_t address, struct effect *effect);

// Follows every way from an address, breadth first, until one reaches the goal.
bool code_search_run(struct code_search *search, uint64_t from, struct code_path *found);

// False only for a function that is seen never to return.
bool code_search_returns(struct code_reader *reader, uint64_t callee);
