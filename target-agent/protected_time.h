// Counts the CPU time of protected processes. When a process runs a set-user-id, set-group-id,
// file-capability or unreadable file, the kernel takes its events away: it reports the exec, and
// then an exit before any mapping. Its children have no events either. Anyone may still read their
// CPU clocks.
#pragma once

#include "target-agent/meter.h"
#include "target-agent/sideband.h"

#define PROTECTED_NAMES_MAX 4

// How the subject's records tell of a protected process.
enum protection_sign {
	SIGN_EXEC,
	SIGN_RENAME, // before Linux 3.16, which a process that really exits may show as well
	SIGN_TRACER, // an exit whose parent thread is 0
};

struct protected_usage {
	uint64_t cpu_ns, system_ns; // as far as it was read
	uint64_t unread_ns;	    // the most that they and their children may have used besides
};

struct protected_process {
	uint32_t pid;
	bool is_sampled_again; // only in a notice
	bool has_reading;
	char name[COMM_BYTES];
	uint64_t since_ns, read_ns;
	uint64_t cpu_ns, system_ticks, child_ticks; // the last reading
};

VEC_DECLARE(protected_vec, struct protected_process);

// It belongs to the control thread, but for protected_time_follow().
struct protected_time {
	struct family *family;
	size_t cpus;
	enum protection_sign sign;
	bool samples_cpus; // events on whole CPUs sample such processes like any other
	bool running;
	bool any_seen;
	struct protected_vec processes;
	struct protected_usage usage;
	struct str_vec names; // of the first few
	uint64_t step_due_ns, search_due_ns, searched_ns;

	struct protected_vec loading; // the following thread's own: execs that have mapped nothing

	pthread_mutex_t lock; // of the rest
	struct protected_vec notices;
};

void protected_time_init(struct protected_time *time, struct family *family, size_t cpus,
			 enum protection_sign sign);
void protected_time_deinit(struct protected_time *time);

// One thread gives it the subject's task events, in order. It wakes the control thread with a
// SIGCHLD.
void protected_time_follow(struct protected_time *time, const struct task_event *event);

// For a process that this user was refused events for. The id of a further thread is ignored.
void protected_time_add(struct protected_time *time, uint32_t pid);

// Gives when to call it again at the latest, or UINT64_MAX. Call it twice a second in any case.
uint64_t protected_time_step(struct protected_time *time);

// Call it before meter_set_running(): it adds the children of protected processes to the family.
void protected_time_set_running(struct protected_time *time, bool running);
