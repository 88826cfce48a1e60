// What the ranks on one node have to share: its counters, its locked memory and its cores.
#pragma once

#include "host/analysis/knobs.h"
#include "proto/facts.h"
#include "proto/launchers.h"

// The same for all processes under one running kernel, whatever their namespaces.
char *node_boot_id(void);

// Whether other nodes may see the file system that holds a path, or would hold it.
bool node_shares_path(const char *path);

// Where this node's ranks keep the agent; NULL for the usual place.
char *node_install_dir(void);

// Sizes the rings for the `cpus` that a rank is bound to, and its share of locked memory. Where
// that allows no rings at all, it chooses ptrace, and says so in `notes`.
void node_share_memory(struct facts facts, const struct rank *rank, uint32_t cpus,
		       struct knobs *knobs, struct str_vec *notes);

// Takes out of a plan all that measures the whole node, which one of its ranks does for all.
void node_leave_counters(Pb__Plan *plan);

// How many CPUs this process may use.
uint32_t node_own_cpus(void);

// Runs `work` on this rank's share of the cores, so that unbound ranks do not each start a thread
// for every core.
void node_work_modestly(const struct rank *rank, void (*work)(void *context), void *context);
