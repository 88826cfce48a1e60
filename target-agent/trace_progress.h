// Follows one thread's state and CPU time from outside, through /proc.
#pragma once

#include "target-agent/procfs.h"

struct progress {
	uint32_t pid, tid;
	int stat_fd, schedstat_fd; // held while there are descriptors to spare; otherwise -1
	struct process_stat stat;
	uint64_t cpu_ns;    // exact while the thread is off its CPU, else up to a tick behind
	uint64_t turns;	    // how often it got a CPU; 0 if the kernel does not say
	uint64_t waited_ns; // for a CPU, before those turns
	uint64_t active_ns; // when it was last seen to have run
	uint64_t asleep_ns; // when it was first seen in its present sleep; else 0
};

void progress_init(struct progress *progress, uint32_t pid, uint32_t tid);
void progress_deinit(struct progress *progress);

// Whether it is running, or was preempted. One that was woken and has not run yet is not.
bool progress_is_running(struct progress *progress, uint64_t now_ns);

// For a thread that a signal woke and stopped: since when it had slept, or a later time. Never an
// earlier one, which would end its wait too soon.
uint64_t progress_asleep_since(struct progress *progress);

// A thread that goes on after a stop waits for a CPU there, which is not where it spends time.
void progress_note_stop(struct progress *progress, bool time_is_read);

// Brings `stat`, or `cpu_ns`, up to date.
void progress_read_stat(struct progress *progress);
void progress_read_time(struct progress *progress);
