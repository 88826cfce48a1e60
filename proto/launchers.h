// What MPI launchers and batch systems tell a process of its place in a job. The host reads its own
// environment with this, and the agent that of a process to attach to.
#pragma once

#include "sonde/base.h"

// Each text after the name lists variables, with spaces between them; it may be NULL.
struct launcher {
	const char *name;
	const char *rank, *size, *node_size; // the first that is set counts
	const char *needs;		     // one of these is set in a process that it started
	const char *identity;		     // together, these tell one launch from another
	const char *daemons;		     // not variables: how the names of its parents begin
};

struct rank {
	const struct launcher *launcher;
	uint32_t number;
	uint32_t size, node_size; // ranks in the job, and on this node; 0 if unknown
};

// `environment` ends with NULL. Launchers nest, and leave each other's variables behind, so
// `daemon` may give the title of the nearest ancestor for which launcher_of_daemon() has one.
bool rank_find(char *const *environment, const char *daemon, struct rank *rank);

// NULL if the title, a process's first argument, is no launcher's.
const struct launcher *launcher_of_daemon(const char *title);

// The value of the first of some variables that is set; NULL if none is.
const char *environment_first(char *const *environment, const char *names);
