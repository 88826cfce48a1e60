// A recording's threads and their mappings, as they stand at one moment of it.
#pragma once

#include "proto/encoder.h"

struct recorded_process {
	uint32_t pid, space;
	unsigned threads;
	bool is_loading; // since exec, and until its first sample in user code
	char name[TASK_NAME_BYTES];
	struct code_map code;
};

struct recorded_thread {
	struct sample_thread sampled;
	struct recorded_process *process;
	uint64_t exited_ns, timed_ns; // the latter is that of its last sample of CPU time
};

// All zeros is empty.
struct processes {
	struct map threads, by_pid;
	uint64_t serial, swept_ns;
	size_t ranges; // of all processes
};

void processes_deinit(struct processes *processes);

// Whether they take more memory than any real machine's would.
bool processes_are_too_many(const struct processes *processes);

// Makes it up if the recording never spoke of it.
struct recorded_thread *processes_thread(struct processes *processes, uint32_t pid, uint32_t tid);

struct task_ids {
	uint32_t pid, tid;
};

void processes_fork(struct processes *processes, struct task_ids child, struct task_ids parent);
void processes_exec(struct processes *processes, struct task_ids task, const char *name);
// With `is_program`, a main thread's name is also that of its process.
void processes_rename(struct processes *processes, struct task_ids task, const char *name,
		      bool is_program);
void processes_map(struct processes *processes, struct task_ids task, struct code_range range);
void processes_exit(struct processes *processes, struct task_ids task, uint64_t time_ns);
