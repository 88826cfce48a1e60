// What each analysis adds to a summary.
#pragma once

#include "host/summary/sheet.h"
#include "host/summary/summary.h"

void sections_add(json_t *summary, const struct findings *findings);

// The metrics that an analysis's row names, and the counts of its events.
void metrics_section(json_t *summary, const struct findings *findings);

void imported_section(json_t *summary, const struct findings *findings);
void hindrance_section(json_t *summary, const struct findings *findings);
void threading_section(json_t *summary, const struct findings *findings);
void gpu_section(json_t *summary, const struct findings *findings);
void system_section(json_t *summary, const struct findings *findings);
