// Where a stream came from, and how its clock relates to those of the other streams.
#pragma once

#include "host/result/result.h"

#define RANK_NONE UINT32_MAX

enum stream_role {
	ROLE_PROGRAM, // it ran the program, or was what the user asked to profile
	ROLE_WATCHED, // it was sampled while the program ran elsewhere
};

// It owns its texts, each of which may be NULL.
struct origin {
	char *host; // as the user knows it; streams with the same one share a machine
	uint32_t rank;
	enum stream_role role;
	// The target's monotonic time plus this is the time on a clock that all streams share, to
	// within the error. Without a method, such as "round trips", both are unknown.
	int64_t clock_offset_ns;
	uint64_t clock_error_ns;
	char *clock_method;
	// The offset holds at the anchor, a time of the target's, and grows by this in each second.
	double clock_drift;
	uint64_t clock_anchor_ns;
	char *failure; // why it gave no data, as "cause; remedy"
	char *job;     // as loaded; origin_save() takes it from the result
};

#define ORIGIN_INIT \
	{ \
		.rank = RANK_NONE \
	}

void origin_deinit(struct origin *origin);

// A stream that is its result's only one may have none; `origin` then stays as it is.
MUST_USE struct err *origin_load(struct origin *origin, const struct result *stream);
void origin_parse(struct origin *origin, const json_t *stored);

// It may be saved again at any time, also after the stream is finalized.
MUST_USE struct err *origin_save(const struct origin *origin, const struct result *stream);
