// What /proc says about other processes, and their memory.
#pragma once

#include "target-agent/perf_record.h"

// Appends /proc/PID/NAME to `out`.
bool procfs_read(uint32_t pid, const char *name, struct buf *out);

// Parses the next line of a maps file in place, and advances *text. False at the end.
bool procfs_next_mapping(char **text, struct mapping *mapping);

struct process_stat {
	char state;
	uint32_t parent;
	uint64_t system_ticks; // its own, and those of the children that it has waited for
	uint64_t stack_start;  // 0 if hidden
};

bool procfs_stat_parse(const char *text, struct process_stat *stat);
bool procfs_stat(uint32_t pid, struct process_stat *stat);

// The last number on the line of /proc/PID/status that starts with `label`, or 0.
uint64_t procfs_status_number(uint32_t pid, const char *label);

// Reads another process's memory, without stopping it; gives how many bytes it could.
size_t procfs_memory(uint32_t pid, uint64_t address, void *out, size_t len);

// This process's descendants that have not exited, and their kernel time so far.
void procfs_descendants(struct u32_vec *pids, uint64_t *system_ns);
