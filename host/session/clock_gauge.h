// Measures a target's monotonic clock against the host's. The target read its clock between the
// sending of a question and the answer's arrival, so the least round trip gives the best bound.
#pragma once

#include "host/session/connection.h"

struct clock_probe {
	uint64_t target_ns;
	int64_t offset_ns; // the host's clock less the target's, to within the error
	uint64_t error_ns;
};

// All zeros is empty.
struct clock_gauge {
	VEC(struct clock_probe) probes; // in their order; those of a long run are thinned out
	uint64_t asked_ns;		// 0 if no answer is awaited
	uint64_t answered_ns;
	uint64_t answers;
};

// At the target's time t, the host's is t + offset_ns + drift * (t - anchor_ns).
struct clock_fit {
	int64_t offset_ns;
	uint64_t anchor_ns;
	double drift;
	uint64_t error_ns;
};

void clock_gauge_deinit(struct clock_gauge *gauge);

// Asks, if it is time: several times in a row at first, and then now and then.
void clock_gauge_step(struct clock_gauge *gauge, struct link *link);
void clock_gauge_answered(struct clock_gauge *gauge, const Pb__ClockReading *reading);
void clock_gauge_add(struct clock_gauge *gauge, uint64_t asked_ns, uint64_t target_ns,
		     uint64_t answered_ns);

// One turn for an agent that has not been started, and so speaks only of its clock: takes the
// answers that have come, and asks again. It does not wait.
MUST_USE struct err *clock_gauge_exchange(struct clock_gauge *gauge, struct connection *connection);

// Whether the first series of questions is answered.
bool clock_gauge_is_settled(const struct clock_gauge *gauge);

// The bound holds from the first probe to `beyond_ns` after the last. It needs one probe.
struct clock_fit clock_gauge_fit(const struct clock_gauge *gauge, uint64_t beyond_ns);

uint64_t clock_fit_apply(const struct clock_fit *fit, uint64_t target_ns);
