// The lead of a collection on several targets: starts its members, follows them, and stops them.
#pragma once

#include "host/fleet/squad.h"

// Set the first five, and leave the rest zero.
struct lead {
	struct squad *squad;
	const char *result_dir;
	struct stop_source *stop_source;
	bool detaches;
	bool is_patient;   // the user said how long a lost link is waited for
	bool runners_wait; // for the watched targets to begin
	bool skew_told, hurried, stopped, watch_over, lag_told;
	uint64_t started_ns, status_ns;
	uint64_t busy_ns; // when a member last collected, or sought its link
};

// Of the members of one role, or of all.
struct census {
	size_t living, pending, running, paused, troubled, ended, began;
	size_t started, detached, cancelled;
	uint64_t samples, lost, bytes, first_ns, last_ns;
};

struct census census_take(const struct squad *squad, bool runners, bool watched);

// Starts the watched members. The others follow once those have begun.
void lead_start(struct lead *lead);

// Returns when every member is done.
void lead_tend(struct lead *lead);
