// What /proc says about other processes, and their memory.
#pragma once

#include "target-agent/perf_record.h"

// Appends /proc/PID/NAME to `out`.
bool procfs_read(uint32_t pid, const char *name, struct buf *out);

// Parses the next line of a maps file in place, and advances *text. False at the end.
bool procfs_next_mapping(char **text, struct mapping *mapping);

#define KERNEL_NAME_BYTES 15

struct process_stat {
	char name[KERNEL_NAME_BYTES + 1];
	char state;
	uint32_t parent;
	uint32_t threads;
	bool is_exiting;
	bool is_forked;	      // and has made no exec since
	uint32_t cpu;	      // where it last ran
	uint64_t total_bytes; // of its address space
	uint64_t user_ticks, system_ticks;
	uint64_t child_user_ticks, child_system_ticks; // of the children that it has waited for
	uint64_t start_ticks;			       // with the pid, this tells processes apart
	uint64_t stack_start, heap_start;	       // 0 if hidden
};

bool procfs_stat_parse(const char *text, struct process_stat *stat);
bool procfs_stat(uint32_t pid, struct process_stat *stat);
bool procfs_thread_stat(uint32_t pid, uint32_t tid, struct process_stat *stat);
uint64_t procfs_ticks_ns(uint64_t ticks);

// A process whose main thread has exited looks like a zombie too.
static inline bool process_is_alive(const struct process_stat *stat)
{
	return (stat->state != 'Z' && stat->state != 'X') || stat->threads > 1;
}

// A thread of the process that has not begun to exit, or 0.
uint32_t procfs_live_thread(uint32_t pid);

// The id that was given out last, or 0.
uint32_t procfs_newest_pid(void);

// These append.
void procfs_processes(struct u32_vec *pids);
void procfs_threads(uint32_t pid, struct u32_vec *tids);

void procfs_descriptors(struct u32_vec *fds); // of this process, but for 0

// Closes what this process has inherited beyond stdin, stdout and stderr. The agent opens its own
// descriptors with O_CLOEXEC.
void procfs_close_inherited(void);

#define PROCFS_NO_NAME "[unknown]"

// The caller frees these.
char *procfs_name(uint32_t id);	      // the kernel's, cut to 15 bytes
char *procfs_whole_name(uint32_t id); // completed from its file's name, where that fits
char *procfs_executable(uint32_t id); // empty if hidden

// The last number on the line of /proc/PID/status that starts with `label`, or 0.
uint64_t procfs_status_number(uint32_t pid, const char *label);
uint64_t procfs_status_mask(uint32_t pid, const char *label); // in hexadecimal

// Reads another process's memory, without stopping it; gives how many bytes it could.
size_t procfs_memory(uint32_t pid, uint64_t address, void *out, size_t len);

// Appends the descendants of `root` that have not exited, parents first. It passes over the process
// `except`.
void procfs_descendants(uint32_t root, uint32_t except, struct u32_vec *pids);
