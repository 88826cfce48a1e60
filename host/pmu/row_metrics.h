// The metrics of a part of a profile, such as a function, from its samples of events.
#pragma once

#include "host/base/json.h"
#include "host/pmu/metrics.h"

struct row_metrics {
	struct measures columns; // their readings are those of the whole run
	struct machine machine;
	const json_t *events;
	const char *symbols;
	unsigned unused_kinds;
	const char *const *names;
	size_t name_count;
};

// What a summary holds under "pmu", for the function below to read beside its "events".
json_t *row_metrics_describe(const struct machine *machine, unsigned unused_kinds,
			     const char *symbols);

// It borrows the summary, and the names of the events that rows have weights of. Where the summary
// has no such metrics, there are no columns.
void row_metrics_init(struct row_metrics *metrics, const json_t *summary, const char *const *names,
		      size_t name_count);
void row_metrics_deinit(struct row_metrics *metrics);

// From a weight for each name, to a value for each column: NaN where too few samples speak for it.
void row_metrics_measure(const struct row_metrics *metrics, const uint64_t *weights,
			 double *values);
