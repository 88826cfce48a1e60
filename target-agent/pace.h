// Keeps about a second's worth of bulk data on its way, and no more. The buffers of SSH and TCP
// would take minutes' worth on a slow link, and fresh samples and answers would wait behind it.
#pragma once

#include "sonde/base.h"
#include "sonde/clock.h"

#define PACE_PERIOD_NS (500 * NS_PER_MS)
#define PACE_MIN_BYTES (32 * KIB)
#define PACE_GAIN_MAX 8 // a burst can flatter a slow link

// All zeros suits a new link. Counts are of the bytes on that link.
struct pace {
	uint64_t arrived;
	uint64_t period_ns, period_start, last_period_start;
	// The round trip that is being timed: what was sent and had arrived when it began.
	uint64_t trip_ns, trip_sent, trip_arrived;
	uint64_t promise; // what the last one says would arrive in a period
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

// What has arrived only doubles with each round trip, so a fast link is known sooner by its rate.
static inline void pace_time_trip(struct pace *pace, uint64_t sent, uint64_t now_ns)
{
	if (pace->arrived < pace->trip_sent)
		return;
	uint64_t bytes = pace->arrived - pace->trip_arrived;
	if (bytes)
		pace->promise =
			bytes * MIN(PACE_PERIOD_NS / MAX(now_ns - pace->trip_ns, 1), PACE_GAIN_MAX);
	pace->trip_ns = now_ns;
	pace->trip_sent = sent;
	pace->trip_arrived = pace->arrived;
}

// How much more may be sent, once `sent` bytes were.
static inline uint64_t pace_room(struct pace *pace, uint64_t sent, uint64_t now_ns)
{
	pace_time_trip(pace, sent, now_ns);
	uint64_t window = pace_window(pace, now_ns);
	uint64_t limit = pace->arrived + MAX(window, pace->promise);
	return limit - MIN(limit, sent);
}
