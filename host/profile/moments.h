// The marks and the pauses of a run.
#pragma once

#include "host/profile/profile.h"

struct moment {
	const char *label;
	uint64_t begin_ns, end_ns; // equal for a mark
	bool is_pause;
};

// The marks come first. False past the last.
bool moment_get(const struct profile *profile, size_t index, struct moment *moment);

// A member of a JSON object that holds seconds; 0 if it is absent.
uint64_t seconds_get_ns(const json_t *object, const char *key);
