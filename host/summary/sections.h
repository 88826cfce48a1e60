// What each analysis adds to a summary.
#pragma once

#include "host/summary/sheet.h"
#include "host/summary/summary.h"

void sections_add(json_t *summary, const struct findings *findings);

// For the summary of several streams, once their metrics and tables are merged: give it each
// stream's own summary, and then end it. What cannot be merged cell by cell is made anew.
void sections_merge(json_t *merged, const json_t *part, const char *host);
void sections_merge_end(json_t *merged);

// The metrics that an analysis's row names, and the counts of its events.
void metrics_section(json_t *summary, const struct findings *findings);

void imported_section(json_t *summary, const struct findings *findings);
void hindrance_section(json_t *summary, const struct findings *findings);
void threading_section(json_t *summary, const struct findings *findings);
void gpu_section(json_t *summary, const struct findings *findings);
void system_section(json_t *summary, const struct findings *findings);
