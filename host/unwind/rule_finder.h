// Finds the rule for an address of a binary, from the best source that has one.
#pragma once

#include "host/binary/binary.h"
#include "host/unwind/code_reader.h"

struct rule_finder {
	struct binary *binary;
	Dwarf_CFI *eh_frame;
	struct code_reader reader;
	size_t symbols_seen; // before the first of V8's
	bool measures; // frames that a frame pointer describes, for stacks that come without one
};

void rule_finder_init(struct rule_finder *finder, struct binary *binary);
void rule_finder_deinit(struct rule_finder *finder);

// For a return address, the rule is that of the call before it.
struct rule rule_finder_find(struct rule_finder *finder, uint64_t address, bool is_return);

// The same for most addresses, and false for the rest. Any number of threads may call this one,
// also while another calls the above.
bool rule_finder_find_plain(const struct rule_finder *finder, uint64_t address, bool is_return,
			    struct rule *rule);
