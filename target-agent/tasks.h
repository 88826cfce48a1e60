// One worker's picture of the sampled processes and threads, as of the sample that it is at.
#pragma once

#include "target-agent/dither.h"
#include "target-agent/process_code.h"
#include "target-agent/stack_bounds.h"

struct process {
	uint32_t pid, space;
	size_t threads;
	char name[TASK_NAME_BYTES];
	struct process_code code;
	bool loading;	    // inside exec, where the user registers are still the old program's
	uint64_t reread_ns; // when its maps were last read from /proc
	uint64_t doubts_seen;
};

struct event_choice {
	uint32_t cpu;
	uint64_t event_id;
};

struct thread {
	struct sample_thread sampled;
	struct process *process;
	struct stack_bounds stack;
	struct rhythm rhythm;
	uint64_t exited_ns; // 0 while it lives
	VEC(struct event_choice) choices;
};

struct tasks {
	struct sideband *sideband;
	struct map processes, threads;
	uint64_t serial, swept_ns;
};

void tasks_deinit(struct tasks *tasks);

// A mapping's event has its range afterwards.
void tasks_apply(struct tasks *tasks, struct task_event *event);

// Appends the ids of the files that the processes map.
void tasks_list_files(const struct tasks *tasks, struct u32_vec *ids);

// The thread of a sample. One that no event announced is read from /proc.
struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);

// A thread that began during an attach may have inherited an event and been given another. On each
// CPU, the first that is heard from counts.
bool thread_accepts_event(struct thread *thread, uint32_t cpu, uint64_t event_id);

// Rereads the thread's mappings if records were lost, or if `pc` is in none: mremap has no record.
void tasks_check_mappings(struct tasks *tasks, struct thread *thread, uint64_t pc,
			  uint64_t time_ns);
