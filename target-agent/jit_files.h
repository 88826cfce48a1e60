// The files in which JIT runtimes name their code. They grow until their process ends, so they are
// found while it lives, and announced once it or the collection is over. Any thread may call these.
#pragma once

#include "target-agent/files.h"

struct jit_files {
	pthread_mutex_t lock;
	struct files *files;
	struct map by_pid;
	time_t not_before; // an older perf map belongs to an earlier process with the same pid
};

void jit_files_init(struct jit_files *jit, struct files *files);
void jit_files_deinit(struct jit_files *jit);

// Looks at a mapping that holds no ELF image.
void jit_files_notice(struct jit_files *jit, uint32_t pid, const struct mapping *mapping);

// A sample touched this process's anonymous code.
void jit_files_want(struct jit_files *jit, uint32_t pid);

// Announces the files of the processes that have ended, and lets go of those. Call it twice a
// second.
void jit_files_tend(struct jit_files *jit);

// The same for all processes.
void jit_files_announce(struct jit_files *jit);
