// This process's place in a parallel job, and which of the job's ranks are profiled.
#pragma once

#include "proto/launchers.h"
#include "sonde/err.h"
#include "sonde/vec.h"

// Appends, in order, the ranks of a value of -ranks such as "0,8-15" that are below `limit`.
MUST_USE struct err *ranks_parse(const char *text, uint32_t limit, struct u32_vec *ranks);

// All zeros is empty.
struct membership {
	struct rank rank;
	char *launch;	       // what its launcher tells this launch from others by
	struct u32_vec chosen; // in order; empty if that is all ranks, and their number is unknown
};

// False if no launcher started this process as a rank.
bool membership_find(struct membership *membership);
void membership_deinit(struct membership *membership);

// `ranks` is the value of -ranks, or NULL for all.
MUST_USE struct err *membership_choose(struct membership *membership, const char *ranks);

bool membership_is_chosen(const struct membership *membership);

// The lowest rank that is chosen.
uint32_t membership_first(const struct membership *membership);

// For a rank that gives up before its program starts. Hydra would leave the others waiting for it
// in MPI_Init, so it is asked to end the job, as MPI_Abort asks.
void membership_abort(const struct membership *membership, int status);

// The same for all ranks of a launch. `round` tells apart the collections that one launch makes in
// turn, and launches that look alike.
char *membership_identity(const struct membership *membership, unsigned round);
