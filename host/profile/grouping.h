// The ways in which samples can be told apart.
#pragma once

#include "host/profile/profile.h"
#include "sonde/buf.h"

// What a grouping looks at: one frame of one sample.
struct subject {
	uint32_t location, thread, cpu;
	uint32_t object; // a string; only a hit can have one
};

enum grouping {
	GROUP_FUNCTION,
	GROUP_MODULE,
	GROUP_SOURCE_FILE,
	GROUP_SOURCE_LINE,
	GROUP_ADDRESS,
	GROUP_PROCESS, // from here on, all the frames of a sample are alike
	GROUP_THREAD,
	GROUP_CPU,
	GROUP_HOST,
	GROUP_RANK,
	GROUP_TASK,
	GROUP_OBJECT,
	GROUPING_COUNT,
};

static inline bool grouping_is_of_frame(enum grouping grouping)
{
	return grouping < GROUP_PROCESS;
}

// By its name on the command line, or by its column's title.
MUST_USE struct err *grouping_find(const char *name, enum grouping *grouping);
const char *grouping_name(enum grouping grouping);
const char *grouping_title(enum grouping grouping);

// Equal for two subjects if they belong in one row.
uint64_t grouping_key(const struct profile *profile, enum grouping grouping,
		      struct subject subject);

// Appends the row's name, which is not yet safe to print.
void grouping_label(const struct profile *profile, enum grouping grouping, struct subject subject,
		    struct buf *out);

// Whether a filter's value names the subject: by its label, or a full name, path or id.
bool grouping_matches(const struct profile *profile, enum grouping grouping, struct subject subject,
		      const char *value);
