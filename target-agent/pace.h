// Keeps about a second's worth of bulk data on its way, and no more. The buffers of SSH and TCP
// would take minutes' worth on a slow link, and fresh samples and answers would wait behind it.
#pragma once

#include "sonde/base.h"
#include "sonde/clock.h"

#define PACE_PERIOD_NS (500 * NS_PER_MS)
#define PACE_MIN_BYTES (32 * KIB)

// All zeros suits a new link. Counts are of the bytes on that link.
struct pace {
	uint64_t arrived;
	uint64_t period_ns, period_start, last_period_start;
};

// What may be on its way: as much as arrived in this period and the last.
static inline uint64_t pace_window(struct pace *pace, uint64_t now_ns)
{
	if (now_ns - pace->period_ns >= PACE_PERIOD_NS) {
		pace->period_ns = now_ns;
		pace->last_period_start = pace->period_start;
		pace->period_start = pace->arrived;
	}
	return MAX(pace->arrived - pace->last_period_start, PACE_MIN_BYTES);
}

// How much more may be sent, once `sent` bytes were.
static inline uint64_t pace_room(struct pace *pace, uint64_t sent, uint64_t now_ns)
{
	uint64_t limit = pace->arrived + pace_window(pace, now_ns);
	return limit - MIN(limit, sent);
}
