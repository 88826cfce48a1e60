// The agents that this program carries inside it, and the libraries that they load into programs.
#pragma once

#include "proto/control.pb-c.h"
#include "proto/facts.h"
#include "sonde/buf.h"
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

// The library that times computing tasks, for the target of these facts; false if there is none.
// The upload points into `scratch`.
bool agent_library_pack(struct facts facts, struct buf *scratch, Pb__Upload *upload);
