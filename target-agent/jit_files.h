// Finds the files in which JIT runtimes name their code, and follows those of the processes whose
// generated code is sampled.
#pragma once

#include "target-agent/files.h"

// A process from its fork or exec on has a number for its generated code. One that is older than
// the collection has its pid with this bit.
#define SPACE_OF_PID (UINT32_C(1) << 31)

// What a worker has learnt of a space.
struct jit_notice {
	uint32_t space,
		pid; // without a pid it only says that a sample has touched the space's code
	uint32_t parent_space, parent_pid; // whose code it has inherited, or 0
	uint64_t forked_ns;
	struct mapping dump; // has a path if it is a jitdump's
};

struct jit_files {
	pthread_mutex_t lock; // of the notices; the rest is the main thread's
	VEC(struct jit_notice) notices;
	struct files *files;
	struct map by_space;
	uint64_t not_before_ns; // by the date; an older perf map is an earlier process's
	bool has_ring_buffer;
	size_t descriptors, turn;
	uint64_t due_ns, swept_ns, sent_bytes;
};

void jit_files_init(struct jit_files *jit, struct files *files);
void jit_files_deinit(struct jit_files *jit);

// A runtime maps its dump as executable only so that profilers hear of it.
bool mapping_is_jitdump(const struct mapping *mapping);

// Any thread may call this. It copies the path, and reads no file.
void jit_files_notice(struct jit_files *jit, struct jit_notice notice);

// Gives the milliseconds until it is to be called again, unless the outbox wakes the caller sooner.
int jit_files_step(struct jit_files *jit);

// Sends all that is written by now.
void jit_files_flush(struct jit_files *jit);
