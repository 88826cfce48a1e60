// Works out a rule from the instructions themselves, for code that has no unwind table: musl,
// hand-written assembly, most C on 32-bit Arm and RISC-V, and -fno-asynchronous-unwind-tables.
#pragma once

#include "host/binary/binary.h"
#include "host/unwind/effect.h"
#include "sonde/map.h"

struct code_reader {
	const struct binary *binary;
	const struct arch *arch;
	struct disassembler disassembler;
	struct map popped;  // by callee: the bytes of arguments that it takes off the stack
	struct map callees; // whether each returns
	struct map surveys; // by a function's start and end
	size_t survey_bytes;
	struct map exits;    // by address: a path from there through a return; owned
	struct map answers;  // of code_calls.c, so that asking again costs no steps
	struct map rules;    // the same, of code_facts.c; owned
	uint64_t steps_left; // for the whole file, so that no code can keep it busy
};

void code_reader_init(struct code_reader *reader, const struct binary *binary);
void code_reader_deinit(struct code_reader *reader);

// The rule just before the instruction at `address` runs. `function` has no name if it is unknown.
bool code_reader_rule(struct code_reader *reader, const struct symbol *function, uint64_t address,
		      bool is_return, struct rule *rule);

// A rule that holds if a computed jump goes to the code that follows it, as in a switch.
bool code_reader_guess(struct code_reader *reader, uint64_t address, bool is_return,
		       struct rule *rule);

// Notes in a rule how far its frame pointer lies above sp, if the code says so.
void code_reader_measure(struct code_reader *reader, const struct symbol *function,
			 uint64_t address, bool is_return, struct rule *rule);
