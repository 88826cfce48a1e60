// The stack of a sample that has only the kernel's walk along frame pointers.
#pragma once

#include "host/unwind/unwind.h"

struct chain_book {
	struct code_book *codes;
	const struct arch *arch;
	// Whether a return address is in a function where programs or threads begin.
	bool (*is_origin)(struct code_book *book, uint32_t code);
};

static inline bool sample_has_only_chain(const struct decoded_thread *thread)
{
	return !thread->stack.start;
}

// Where a caller is missing there is a LOCATION_GAP.
void chain_unwind(const struct chain_book *book, const struct arch *kernel,
		  const struct decoded_thread *thread, struct unwound *out);
