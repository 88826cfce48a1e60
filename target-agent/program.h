// Looks after the launched program, whose processes are the caller's descendants. It is signalled
// only on request, and only its process group is, as by a terminal.
#pragma once

#include <sys/types.h>

#include "proto/control.pb-c.h"
#include "sonde/base.h"

#define STOP(reason) PB__STOP_REASON__STOP_##reason

// The agent's shim shares this memory, and goes on with it if the agent is killed.
struct program {
	pid_t pid;	  // 0 where none was launched
	pid_t group;	  // its process group, when last seen
	pid_t tracer_pid; // a descendant that is not the program's, or 0
	int keeper_fd;	  // for a rank of a job, else 0: the socket to its keeper
	bool exited;
	int status;
	bool released;			     // nobody is to wait for it, or end it
	uint64_t deadline_ns, kill_after_ns; // 0 for never

	// The last request to end.
	int asked_signal; // 0 if there was none
	Pb__StopReason asked_for;
	bool asked_by_others, killed;
	uint64_t asked_ns, kill_ns;

	bool group_lives;   // it has exited, and others that were asked to end have not
	uint64_t search_ns; // when to look at that again
	uint32_t changes;   // counts what a new End would tell of
};

struct program *program_create(void);
void program_destroy(struct program *program);

// It leaves the program unreaped, so that /proc still shows its CPU time.
bool program_has_ended(const struct program *program);

// Collects exited children. True if none are left.
bool program_reap(struct program *program);

// Carries out the program's part of a command to stop or cancel.
void program_command(struct program *program, const Pb__Command *command);

// Reaps, and sends the signals that are due. Gives the milliseconds until it is to be called again,
// unless a SIGCHLD comes sooner.
int program_step(struct program *program);

// Whether the program, or a process that was asked to end with it, still ran at the last step.
static inline bool program_is_alive(const struct program *program)
{
	return program->pid && (!program->exited || program->group_lives);
}

static inline bool program_is_awaited(const struct program *program)
{
	return program_is_alive(program) && !program->released;
}

// Fills in all but the reason. The caller frees `running_pids`.
void program_describe(struct program *program, Pb__End *end);
