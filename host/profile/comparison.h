// The rows of one query in the runs of two sides, matched by name, each with what can be said of
// its change.
#pragma once

#include "host/profile/interval.h"
#include "host/profile/pairing.h"
#include "host/profile/scan.h"

enum change {
	CHANGE_UNSURE, // within the noise
	CHANGE_MORE,
	CHANGE_LESS,
};

struct compared {
	struct str_vec labels; // one for each group
	const char *module;    // of its hottest part; borrowed from a profile
	struct estimate sides[SIDE_COUNT];
	struct interval ratio;
	enum change change;
};

// All zeros is empty.
struct comparison {
	VEC(struct pairing) runs[SIDE_COUNT];
	char *mismatch; // owned; why the runs did not do the same work, and no change is sure
	struct tolerance tolerance;
	struct compared total;
	VEC(struct compared) rows; // sure changes first, and the greatest first
};

// The queries differ in nothing but the number of their metric, and have at least one group.
// `other` is a run of the other side.
void comparison_add(struct comparison *comparison, enum side side, const struct profile *profile,
		    const struct query *query, const struct profile *other);
// Once each side has a run. `drift` is as in struct tolerance.
void comparison_settle(struct comparison *comparison, double drift);
void comparison_deinit(struct comparison *comparison);

// Fills in `ratio` and `change`.
void compared_judge(struct compared *row, const struct comparison *comparison);

// Of a thread, where and when its last entry was.
struct trail {
	size_t place; // 0 before the first
	uint64_t time_us;
};

// The variance that an entry adds to a row: if its thread's last entry was elsewhere, or there too.
struct doubt {
	double fresh, continued;
};

struct doubt entry_doubt(const struct profile *profile, const struct entry *entry,
			 uint64_t previous_us);

static inline double compared_growth(const struct compared *row)
{
	return row->sides[SIDE_NEW].value - row->sides[SIDE_BASE].value;
}

// Whether it surely grew by more than that share.
static inline bool compared_exceeds(const struct compared *row, double share)
{
	return row->change == CHANGE_MORE && row->ratio.low > 1 + share;
}
