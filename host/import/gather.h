// Finds the files that a recording's samples touch: on this machine, in perf's build-id cache, and
// on a target. Finalization looks in the search folders.
#pragma once

#include "host/binary/search.h"
#include "host/import/shelf.h"

// Brings paths[i] from a target into the result, and lists it in `receipt` as file i + 1.
struct remote {
	struct err *(*fetch)(struct remote *remote, const struct str_vec *paths,
			     struct receipt *receipt);
	char *name; // of the target
};

void gather_here(struct shelf *shelf, const struct search *search);

// Asks for what is still missing. A failure becomes a warning: it costs names, and no samples.
void gather_remote(struct shelf *shelf, struct search *search, struct remote *remote);
