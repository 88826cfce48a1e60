// Tells the agent what to sample, and sends it the program if need be.
#pragma once

#include "host/session/ticket.h"
#include "sonde/signal_state.h"

// All of this is borrowed.
struct launch {
	const struct str_vec *argv;
	const struct str_vec *environment;   // "NAME=VALUE", on top of the target's own
	const char *working_dir, *spool_dir; // may be NULL
	bool upload;			     // argv[0] is a file on this host
	// Without a program: a process, or with neither of these two the system.
	uint32_t pid;
	const char *process_name;
	const char *cpus; // NULL for all
	bool no_children, paused;
	uint64_t duration_ns, resume_after_ns, ring_buffer_ns, data_limit_bytes; // 0 for none
	uint64_t kill_after_ns, linger_ns;
	bool awaits_first; // see Start in proto/control.proto
	// As sonde was started. A local program gets them.
	struct signal_state signals;
	int process_group;
	bool is_relayed; // even a local program's output goes through pipes
	int keeper_fd;	 // for a rank's program, else 0: see proto/keeping.h
	bool has_rank;	 // of the processes named `process_name`, only this rank will do
	uint32_t rank;
};

static inline bool launch_is_system_wide(const struct launch *launch)
{
	return !launch->argv->len && !launch->pid && !launch->process_name;
}

// Whether the program has this process's own stdin, stdout, stderr and process group.
static inline bool launch_shares_terminal(const struct launch *launch, const struct ticket *ticket)
{
	return launch->argv->len && ticket->route.target.kind == TARGET_LOCAL &&
	       !ticket->detached && !launch->is_relayed;
}

// Fails at once for what the agent could not be told, or the host cannot upload.
MUST_USE struct err *launch_check(const struct launch *launch);

MUST_USE struct err *launch_upload(struct connection *connection, const struct launch *launch,
				   struct console *console);
void launch_start(struct connection *connection, const struct launch *launch, const Pb__Plan *plan,
		  const struct ticket *ticket);
