// The names of one stream's generated code, for each space that has any.
#pragma once

#include <pthread.h>

#include "host/binary/jit_map.h"
#include "host/replay/stream.h"

// All zeros is empty.
struct jit_names {
	struct map by_space;
	uint64_t unreadable; // lines or records
	bool is_cut;	     // a jitdump
	bool is_short;	     // the agent had no room for all
};

// Adds a whole file, which is what an import and the first release have.
void jit_names_add_file(struct jit_names *names, const struct stream_file *file, const char *path);

// Adds the stream's own, and makes all ready for searches.
void jit_names_finish(struct jit_names *names, const struct stream *stream);

void jit_names_deinit(struct jit_names *names);

// Empty if there is none. It borrows from `names`.
struct jit_map jit_names_of(const struct jit_names *names, uint32_t space);
