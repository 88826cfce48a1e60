// Knows the functions in which threading and MPI runtimes spin, or do their own bookkeeping.
#pragma once

#include "host/profile/builder.h"

enum function_kind runtime_function_kind(const char *function, const char *module);

// Distributions strip their MPI libraries. A function there without a name spins if most of its
// samples are in a wait. Call it when all stacks have their names.
void runtimes_settle(struct builder *builder);
