// The summary of a result with many streams, and its parts.
#pragma once

#include "host/summary/sheet.h"
#include "host/whole/remarks.h"

// Once the builder has all streams, on their timeline.
json_t *whole_summary(const struct result *result, const struct roster *roster,
		      struct builder *builder);

static inline uint64_t summary_us(double seconds)
{
	return (uint64_t)(MIN(MAX(seconds, 0), 1e12) * 1e6 + 0.5);
}

// `marks_seen` is an object that starts empty.
void whole_totals_add(json_t *summary, json_t *marks_seen, const struct member *member,
		      const json_t *part);

// The metrics and events of the streams' summaries, combined. All zeros is empty.
struct whole_metrics {
	VEC(struct whole_metric) all;
	json_t *places, *events;
	struct map on_host;
	struct remarks unavailable;
};

void whole_metrics_add(struct whole_metrics *metrics, const struct roster *roster, uint32_t place,
		       const json_t *part);
// `exact` is a summary whose metrics were made from all samples, and outrank the combined ones.
void whole_metrics_put(struct whole_metrics *metrics, const struct roster *roster,
		       const struct builder *builder, const json_t *exact, json_t *summary);
void whole_metrics_deinit(struct whole_metrics *metrics);

// The same for tables, which go straight into the summary.
void whole_tables_add(json_t *summary, const struct roster *roster, uint32_t place,
		      const json_t *part);
void whole_tables_finish(json_t *summary, const json_t *exact);

// Who is there and who is not, the elapsed time, and the clocks.
void whole_roll_add(json_t *summary, const struct roster *roster);

// A summary with just the metrics and tables that must be made again from all samples.
json_t *whole_sections_make(const json_t *summary, struct builder *builder);

// Adds how evenly the ranks or hosts share CPU time, and time in MPI by call.
void whole_balance_add(json_t *summary, const struct builder *builder);

// Whether samples are few is a matter of all streams together, and not of each.
void whole_few_samples_unwarn(const json_t *part);
void whole_few_samples_warn(json_t *summary);
