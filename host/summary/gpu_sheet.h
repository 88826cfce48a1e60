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

// Adds the ledger of `part`, if it has one, to that of `merged`.
void gpu_sheet_merge(json_t *merged, const json_t *part, const char *host);

// For the above.
void gpu_tables_add(json_t *summary, json_t *ledger, bool with_idle);

// Of a row of engines or gauges, in its unit.
double gpu_row_mean(const json_t *row);
