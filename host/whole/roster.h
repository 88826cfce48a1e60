// The streams that make up a result, in all of its folders.
#pragma once

#include "host/profile/builder.h"
#include "host/result/stamp.h"
#include "sonde/clock.h"
#include "sonde/digest.h"

#define ROSTER_PIECES_MAX 40 // of a list of those who lost data

struct member {
	uint32_t number;
	const struct result *folder;
	struct origin origin;
	struct stamp stamp;
	struct digest profile_digest; // of the stored one, and later of the one that was merged
	char *doubt;		      // what is wrong with its origin, or NULL
	// These are known once it has been read.
	char *problem; // why it has no data; or else
	char *summary; // as text, which is a tenth of the size
	char *host_name;
	struct stream_info info;
	uint32_t host; // its place among the hosts
	size_t first_sample, end_sample;
	bool is_placed; // on the timeline, by its clock
};

// From the time since its own start to the timeline.
static inline uint64_t member_time_us(const struct member *member, uint64_t us)
{
	double drift = member->is_placed ? member->origin.clock_drift : 0;
	return member->info.start_us + us + clock_gain((double)us, drift);
}

// All zeros is empty.
struct roster {
	struct member *at; // in the order of their numbers
	size_t len, cap;
	VEC(struct result) folders;
	struct u32_vec missing;	 // the numbers that the job had, and no folder has
	struct str_vec warnings; // of streams that were left out
	bool are_ranks;
	// These are set by roster_name().
	size_t hosts, with_data;
	bool share_hosts; // so a host's name does not tell those without a rank apart
};

// Leaves out the streams of other jobs, and repeats of a rank.
MUST_USE struct err *roster_find(struct roster *roster, const struct result *result);
void roster_deinit(struct roster *roster);

// It changes with anything that changes their merge.
struct digest roster_digest(const struct roster *roster);

// Once all have been read.
void roster_name(struct roster *roster);

// As in "ranks 0-3 on node[1-2]", for places in the roster. The caller frees it.
char *roster_text(const struct roster *roster, const struct u32_vec *places);

// As in "rank 3" or "node1". The caller frees it.
char *member_label(const struct roster *roster, const struct member *member);

// "rank", "host" or "stream".
const char *roster_noun(const struct roster *roster);
