// The metrics, tables and advice of the two GPU analyses, made from the ledger in their summary.
#pragma once

#include "host/base/json.h"

#define GPU_LEDGER "offload"

#define DEVICE_TIME "Device Time"
#define TRANSFER_TIME "Transfer Time"
#define COMPUTING_TASKS "Computing Tasks"
#define GPU_UTILIZATION "GPU Utilization"
// How its reason begins if nothing is wrong with the target.
#define GPU_UNUSED "no process that was profiled"

void gpu_sheet_render(json_t *summary);

// For the summary of several streams, whose other metrics and tables are merged cell by cell: give
// it each stream's own summary, and then end it. `index` is as for ledger_merge(). Without a
// ledger, they do nothing.
void gpu_sheet_merge(json_t *merged, json_t *index, const json_t *part, const char *host);
void gpu_sheet_merge_end(json_t *merged);

// For the above.
void gpu_tables_add(json_t *summary, json_t *ledger, bool with_idle);

// Of a row of engines or gauges, in its unit.
double gpu_row_mean(const json_t *row);

// For a row of memory: the mean of what is left out, since clients are taken to share it.
double gpu_row_repeated(const json_t *row);
