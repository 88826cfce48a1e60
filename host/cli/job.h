// `collect` as one rank of a parallel job, under srun or mpirun.
#pragma once

#include "host/cli/actions.h"

// Whether a launcher started this process, and the arguments are for a collection on this node.
bool job_is_asked(const struct arguments *arguments);

// With a program, the calling process gives that program's status, and does not return.
MUST_USE struct err *job_collect(struct invocation *invocation);

// What all ranks would say of their arguments is left to rank 0.
bool job_mutes_notes(const struct arguments *arguments);

// Prints an error that ends sonde. Of the ranks on a node that have the same one, only one does.
void job_error_tell(struct invocation *invocation, const struct err *err);
