// What the two halves of the merge share.
#pragma once

#include "host/profile/merge.h"

// One stream's profile, and what each of its rows has become.
struct part {
	struct merger *merger;
	struct builder *builder;
	const struct profile *profile;
	const Pb__Profile *in;
	uint32_t mark; // 1 + its stream's row
	uint32_t *strings, *builds, *functions, *locations, *stacks, *threads;
};

static inline const char *text_in(const struct part *part, uint32_t string)
{
	return profile_text(part->profile, string);
}

static inline uint32_t string_map(struct part *part, uint32_t string)
{
	if (string && !part->strings[string])
		part->strings[string] = builder_string(part->builder, text_in(part, string));
	return part->strings[string];
}

// Fills in `builds`, `functions` and `locations`.
void part_code_map(struct part *part);
