// Whether an analysis is ready on a target, as judged from its profile of the agent's workload.
#pragma once

#include "host/analysis/analysis.h"
#include "host/profile/profile.h"

struct verdict {
	const char *analysis;  // borrowed
	bool runs;	       // it gives a right result, if perhaps a poorer one
	char *reason, *remedy; // NULL if it is ready
	char *evidence;	       // what came out right; may be NULL
	struct str_vec notes;  // what falls short all the same
};

void verdict_deinit(struct verdict *verdict);

static inline bool verdict_is_ready(const struct verdict *verdict)
{
	return !verdict->reason;
}

// From a message of the form "cause; remedy".
void verdict_refuse(struct verdict *verdict, const char *message);

void verdict_judge(struct verdict *verdict, const struct analysis_check *check,
		   const struct profile *profile);
