#include "host/session/clock_gauge.h"

#include <math.h>

#include "sonde/clock.h"

#define FIRST_SERIES 8
#define INTERVAL_NS (250 * NS_PER_MS)
#define ANSWER_LIMIT_NS (LINK_SILENCE_MS * NS_PER_MS) // a question may be lost with its link
#define PROBES_MAX 1024
#define RATE_ERROR_MAX 500e-6 // of a clock, as NTP has it

void clock_gauge_deinit(struct clock_gauge *gauge)
{
	VEC_FREE(&gauge->probes);
}

bool clock_gauge_is_settled(const struct clock_gauge *gauge)
{
	return gauge->answers >= FIRST_SERIES;
}

void clock_gauge_step(struct clock_gauge *gauge, struct link *link)
{
	uint64_t now_ns = clock_now_ns();
	if (gauge->asked_ns
		    ? now_ns - gauge->asked_ns < ANSWER_LIMIT_NS
		    : clock_gauge_is_settled(gauge) && now_ns - gauge->answered_ns < INTERVAL_NS)
		return;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_CLOCK;
	message.clock = gauge->asked_ns = now_ns;
	link_send(link, &message.base);
	link_flush(link);
}

void clock_gauge_answered(struct clock_gauge *gauge, const Pb__ClockReading *reading)
{
	if (!gauge->asked_ns || reading->question != gauge->asked_ns)
		return;
	gauge->asked_ns = 0;
	clock_gauge_add(gauge, reading->question, reading->time_ns, clock_now_ns());
}

static struct err *answer_take(void *gauge, const Pb__FromAgent *message)
{
	if (message->body_case == PB__FROM_AGENT__BODY_CLOCK)
		clock_gauge_answered(gauge, message->clock);
	return NULL;
}

struct err *clock_gauge_exchange(struct clock_gauge *gauge, struct connection *connection)
{
	connection_exchange(connection);
	TRY(connection_take_all(connection, answer_take, gauge));
	clock_gauge_step(gauge, &connection->link);
	return connection_check(connection);
}

static double seconds_apart(uint64_t later_ns, uint64_t earlier_ns)
{
	return (double)(int64_t)(later_ns - earlier_ns) / 1e9;
}

// Keeps the first, and the best of each of some equal stretches of time.
static void probes_thin(struct clock_gauge *gauge)
{
	struct clock_probe *probes = gauge->probes.at;
	uint64_t stretch_ns =
		(VEC_LAST(&gauge->probes).target_ns - probes[0].target_ns) / (PROBES_MAX / 2) + 1;
	size_t kept = 2;
	for (size_t i = kept; i < gauge->probes.len; i++) {
		struct clock_probe *last = &probes[kept - 1];
		if ((probes[i].target_ns - probes[0].target_ns) / stretch_ns !=
		    (last->target_ns - probes[0].target_ns) / stretch_ns)
			probes[kept++] = probes[i];
		else if (probes[i].error_ns < last->error_ns)
			*last = probes[i];
	}
	gauge->probes.len = kept;
}

void clock_gauge_add(struct clock_gauge *gauge, uint64_t asked_ns, uint64_t target_ns,
		     uint64_t answered_ns)
{
	uint64_t error_ns = (answered_ns - asked_ns) / 2 + 1;
	gauge->answered_ns = answered_ns;
	gauge->answers++;
	if (gauge->probes.len && target_ns < VEC_LAST(&gauge->probes).target_ns)
		return; // no monotonic clock says that
	if (gauge->probes.len == PROBES_MAX)
		probes_thin(gauge);
	VEC_PUSH(&gauge->probes,
		 { target_ns, (int64_t)(asked_ns + error_ns - target_ns), error_ns });
}

// The best of those in a part of the time that the probes span.
static const struct clock_probe *probe_best(const struct clock_gauge *gauge, double from, double to)
{
	const struct clock_probe *first = gauge->probes.at;
	const struct clock_probe *best = NULL;
	double span = (double)(VEC_LAST(&gauge->probes).target_ns - first->target_ns);
	for (size_t i = 0; i < gauge->probes.len; i++) {
		double at = (double)(first[i].target_ns - first->target_ns);
		if (at >= from * span && at <= to * span &&
		    (!best || first[i].error_ns < best->error_ns))
			best = &first[i];
	}
	return best ? best : first;
}

static int64_t ns_from(double ns)
{
	return (int64_t)fmax(fmin(ns, 1e18), -1e18);
}

uint64_t clock_fit_apply(const struct clock_fit *fit, uint64_t target_ns)
{
	return target_ns + (uint64_t)fit->offset_ns +
	       clock_gain(1e9 * seconds_apart(target_ns, fit->anchor_ns), fit->drift);
}

static double miss_ns(const struct clock_fit *fit, const struct clock_probe *probe)
{
	return fabs((double)(int64_t)(clock_fit_apply(fit, probe->target_ns) - probe->target_ns -
				      (uint64_t)probe->offset_ns));
}

// A clock that does not run evenly shows in a probe that the bound cannot account for.
static struct clock_fit fit_bounded(struct clock_fit fit, double bound_ns,
				    const struct clock_gauge *gauge)
{
	double widened_ns = bound_ns;
	for (size_t i = 0; i < gauge->probes.len; i++) {
		const struct clock_probe *probe = &gauge->probes.at[i];
		if (miss_ns(&fit, probe) - (double)probe->error_ns > bound_ns)
			widened_ns =
				fmax(widened_ns, miss_ns(&fit, probe) + (double)probe->error_ns);
	}
	fit.error_ns = (uint64_t)ns_from(ceil(widened_ns));
	return fit;
}

// Of a line through two probes, at some time.
static double line_error_ns(const struct clock_probe *early, const struct clock_probe *late,
			    uint64_t target_ns)
{
	double way = seconds_apart(target_ns, early->target_ns) /
		     seconds_apart(late->target_ns, early->target_ns);
	return fabs(1 - way) * (double)early->error_ns + fabs(way) * (double)late->error_ns;
}

// It is one offset or a line, whichever has the lesser bound.
struct clock_fit clock_gauge_fit(const struct clock_gauge *gauge, uint64_t beyond_ns)
{
	uint64_t begin_ns = gauge->probes.at[0].target_ns;
	uint64_t end_ns = VEC_LAST(&gauge->probes).target_ns + beyond_ns;
	const struct clock_probe *best = probe_best(gauge, 0, 1);
	double reach_ns = (double)MAX(best->target_ns - begin_ns, end_ns - best->target_ns);
	struct clock_fit flat =
		fit_bounded((struct clock_fit){ best->offset_ns, best->target_ns },
			    (double)best->error_ns + RATE_ERROR_MAX * reach_ns, gauge);
	const struct clock_probe *early = probe_best(gauge, 0, 0.25);
	const struct clock_probe *late = probe_best(gauge, 0.75, 1);
	double drift = seconds_apart((uint64_t)late->offset_ns, (uint64_t)early->offset_ns) /
		       fmax(seconds_apart(late->target_ns, early->target_ns), 1e-9);
	if (late->target_ns == early->target_ns || drift <= CLOCK_DRIFT_MIN ||
	    drift > CLOCK_DRIFT_MAX)
		return flat;
	struct clock_fit line = fit_bounded(
		(struct clock_fit){ early->offset_ns, early->target_ns, drift },
		fmax(line_error_ns(early, late, begin_ns), line_error_ns(early, late, end_ns)),
		gauge);
	return line.error_ns < flat.error_ns ? line : flat;
}
