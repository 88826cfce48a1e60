// The parts of summaries that need only a profile's tables, and so serve the merge of many streams
// as they serve one. Their lists of the greatest cannot be had from those of the streams.
#pragma once

#include "host/base/json.h"
#include "host/profile/builder.h"

// These three read the summary's "events", and the first its "pmu" too.
void function_metrics_put(json_t *summary, const struct builder *builder);
void function_events_put(json_t *summary, const struct builder *builder);
// False if no load has a latency.
bool access_tables_put(json_t *summary, const struct builder *builder);

void waits_table_put(json_t *summary, struct builder *builder);
void runtime_times_put(json_t *summary, const struct builder *builder);
