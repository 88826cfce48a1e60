// The agents that this program carries inside it.
#pragma once

#include "sonde/cursor.h"

struct agent_image {
	const char *arch; // NULL for one that the user gave, which is tried on any machine
	const uint8_t *start, *end;
};

// NULL past the last.
const struct agent_image *agent_image_at(size_t index);

static inline size_t agent_image_bytes(const struct agent_image *image)
{
	return (size_t)(image->end - image->start);
}
