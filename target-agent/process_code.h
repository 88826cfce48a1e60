// One worker's picture of a process's executable mappings.
#pragma once

#include "target-agent/sideband.h"

struct process_code {
	struct code_map map;
	uint32_t pid, space; // see SPACE_OF_PID
	bool has_generated;  // and the JIT files know
	size_t pruned_len;
};

// The mappings are sought through a thread, since a main thread that has exited shows none.
struct code_context {
	struct sideband *sideband;
	uint64_t *serial; // gives the map its next version
	uint32_t tid;
	const char *process_name;
};

void process_code_inherit(struct process_code *code, const struct process_code *parent,
			  struct sideband *sideband, uint64_t time_ns);

// Waits for the answer, adds its range, and gives that.
struct code_range process_code_resolve(struct process_code *code,
				       const struct code_context *context,
				       struct resolution *resolution);
void process_code_add(struct process_code *code, const struct code_context *context,
		      struct code_range range);

// From /proc, or for a process that is gone from the snapshot.
void process_code_reread(struct process_code *code, const struct code_context *context);

// No record tells of munmap(), so a map that has grown much is held against /proc.
void process_code_prune(struct process_code *code, const struct code_context *context);
