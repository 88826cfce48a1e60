// Adds metrics, tables and advice to a summary. Its renderings show them with no code of their own.
#pragma once

#include "host/base/json.h"
#include "proto/facts.h"

// `unit` is "%" (for 0 to 100), "s", "GHz", "" and so on. It gives the metric's details, to which
// the caller may add "level", "coverage" and "flag".
json_t *sheet_metric(json_t *summary, const char *name, const char *unit, double value);
json_t *sheet_count(json_t *summary, const char *name, uint64_t count);

// For the details of a metric whose events were on the PMU for this share of the time.
void sheet_coverage(json_t *details, double coverage);

// Over many streams, counts and amounts (s, B, J, W, GB/s, /s) are summed, a "Peak ..." is the
// most, and anything else is a mean by CPU time. The first of these makes it a mean by what it is a
// ratio to. The second says that all streams of a host would measure the same thing, which counts
// once.
void sheet_weigh(json_t *details, double weight);
void sheet_per_host(json_t *details);

// The text is "reason; remedy".
PRINTF_LIKE(3, 4)
void sheet_unavailable(json_t *summary, const char *name, const char *format, ...);
PRINTF_LIKE(2, 3) void sheet_advice(json_t *summary, const char *format, ...);
PRINTF_LIKE(2, 3) void sheet_warn(json_t *summary, const char *format, ...);

// Add every column, then rows. A row is an array, to which the caller appends a cell for each
// column: json_text(), sheet_integer(), sheet_real() or json_null(). The summary owns it all.
json_t *sheet_table(json_t *summary, const char *title);
void sheet_column(json_t *table, const char *title, const char *unit);
json_t *sheet_row(json_t *table);

json_t *sheet_fact(struct facts facts, const char *key);
json_t *sheet_integer(uint64_t count);
// These two give null for what is no number.
json_t *sheet_real(double value);
json_t *sheet_count_of(double estimate);

// Reads one back; 0 if it is absent.
static inline double sheet_unpaused_s(const json_t *summary)
{
	return json_get_number(summary, "elapsed_s") - json_get_number(summary, "paused_s");
}

static inline double sheet_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static inline double us_to_s(uint64_t us)
{
	return (double)us / 1e6;
}
