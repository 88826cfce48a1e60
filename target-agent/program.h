// The launched program and its descendants.
#pragma once

#include <sys/resource.h>

#include "proto/control.pb-c.h"
#include "sonde/err.h"
#include "sonde/vec.h"

struct program {
	pid_t pid;
	bool exited;
	int status;
	bool own_group;
	int go_fd, report_fd; // between fork and exec
	char *file, *working_dir;
	// For a rank of a job, else 0: the socket to its keeper, which takes over if the agent
	// leaves.
	int keeper_fd;
	bool signalled;
};

// Forks a child that waits for program_release(). It will have `stdio` as 0, 1 and 2, and
// `descriptor_limit`. `uploaded_path` may be NULL.
MUST_USE struct err *program_fork(struct program *program, const Pb__Program *request,
				  const char *uploaded_path, const int stdio[3], bool own_group,
				  const struct rlimit *descriptor_limit);

// Lets the child exec, and waits until it has.
MUST_USE struct err *program_release(struct program *program);

// It leaves the program unreaped, so that /proc still shows its CPU time.
bool program_has_ended(const struct program *program);

// Collects exited children. True if none are left.
bool program_reap(struct program *program);

// Whether the program runs on after a collection that stopped for this reason.
bool program_is_spared(const struct program *program, Pb__StopReason reason);

// Signals the program and all its descendants.
void program_signal(struct program *program, int signal);

// How many descendants still run, and the kernel time of all, running or not.
size_t program_census(struct program *program, uint64_t *system_ns);

// A child that was not released exits.
void program_deinit(struct program *program);
