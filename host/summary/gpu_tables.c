// The tables of the two GPU analyses, from the lists of their ledger.
#include "host/summary/gpu_sheet.h"
#include "host/summary/ledger.h"
#include "host/summary/offload.h"

#define ROWS_SHOWN 10
#define ENGINES_SHOWN 32

// A cell is the row's member `key`, or else what `make` gives.
struct listed {
	const char *title, *unit, *key;
	json_t *(*make)(const json_t *row, const json_t *ledger);
};

static double per_second(const json_t *row, double integral)
{
	double seconds = json_get_number(row, "seconds") + json_get_number(row, "peak_seconds");
	return seconds > 0 ? integral / seconds : 0;
}

// What other ranks have in shared buffers, beside the one that has the most.
static double repeated_by_ranks(const json_t *row)
{
	return json_get_number(row, "shared_integral") -
	       json_get_number(row, "peak_shared_integral");
}

double gpu_row_mean(const json_t *row)
{
	double mean = per_second(row, json_get_number(row, "integral") - repeated_by_ranks(row));
	return str_eq(json_get_text(row, "unit"), "%") ? MIN(mean, 100) : mean;
}

double gpu_row_repeated(const json_t *row)
{
	return per_second(row, json_get_number(row, "repeated_integral") + repeated_by_ranks(row));
}

static json_t *mean(const json_t *row, const json_t *ledger)
{
	(void)ledger;
	return sheet_real(gpu_row_mean(row));
}

// The means of ranks that share a GPU add up. Their peaks may have come at any times.
static json_t *peak(const json_t *row, const json_t *ledger)
{
	(void)ledger;
	return json_get_count(row, "streams") > 1 ? json_null()
						  : sheet_real(json_get_number(row, "peak_value"));
}

static json_t *total(const json_t *row, const json_t *ledger)
{
	(void)ledger;
	return json_get_count(row, "timed") ? sheet_real(json_get_number(row, "total_s"))
					    : json_null();
}

static json_t *average(const json_t *row, const json_t *ledger)
{
	(void)ledger;
	return sheet_real(1e3 * json_get_number(row, "total_s") / json_get_number(row, "timed"));
}

// Tasks without times have bytes, and would raise it.
static json_t *bandwidth(const json_t *row, const json_t *ledger)
{
	(void)ledger;
	return json_get_count(row, "timed") == json_get_count(row, "count")
		       ? sheet_real(json_get_number(row, "bytes") /
				    json_get_number(row, "total_s") / 1e9)
		       : json_null();
}

static json_t *idle_share(const json_t *row, const json_t *ledger)
{
	return sheet_real(100 * json_get_number(row, "cpu_s") /
			  json_get_number(ledger, "idle_cpu_s"));
}

static json_t *work_of(const json_t *row, const json_t *ledger)
{
	(void)ledger;
	const char *source = json_get_text(row, "source");
	return json_sprintf("%s (%s)", str_eq(source, "fdinfo") ? "profiled" : "all programs",
			    source);
}

static json_t *gauge_name(const json_t *row, const json_t *ledger)
{
	(void)ledger;
	return json_sprintf("%s, %s", json_get_text(row, "name"), json_get_text(row, "unit"));
}

static const struct listing {
	const char *title, *list;
	const char *order; // NULL to keep it
	size_t shown;
	struct listed columns[7];
} listings[] = {
	{ "Computing tasks",
	  "kernels",
	  "total_s",
	  ROWS_SHOWN,
	  { { "Computing Task", "", "name" },
	    { "Total Time", "s", NULL, total },
	    { "Instance Count", "", "count" },
	    { "Average Time", "ms", NULL, average } } },
	{ "Transfers",
	  "transfers",
	  "total_s",
	  ROWS_SHOWN,
	  { { "Transfer", "", "name" },
	    { "Total Time", "s", NULL, total },
	    { "Instance Count", "", "count" },
	    { "Bytes", "", "bytes" },
	    { "Bandwidth", "GB/s", NULL, bandwidth } } },
	{ "Hotspots while the device was idle",
	  "idle_hotspots",
	  "cpu_s",
	  ROWS_SHOWN,
	  { { "Function", "", "name" },
	    { "CPU Time", "s", "cpu_s" },
	    { "Share", "%", NULL, idle_share },
	    { "Module", "", "module" } } },
	{ "Engines",
	  "engines",
	  NULL,
	  ENGINES_SHOWN,
	  { { "Engine", "", "name" },
	    { "GPU", "", "device" },
	    { "Utilization", "%", NULL, mean },
	    { "Peak", "%", NULL, peak },
	    { "Busy Time", "s", "busy_s" },
	    { "Work of", "", NULL, work_of } } },
	{ "Processes on GPUs",
	  "processes",
	  "busy_s",
	  ROWS_SHOWN,
	  { { "Process", "", "name" },
	    { "PID", "", "pid" },
	    { "GPU", "", "device" },
	    { "Engine Time", "s", "busy_s" },
	    { "Peak Memory", "MB", "peak_megabytes" } } },
	{ "GPU gauges",
	  "gauges",
	  NULL,
	  ENGINES_SHOWN,
	  { { "Gauge", "", NULL, gauge_name },
	    { "GPU", "", "device" },
	    { "Mean", "", NULL, mean },
	    { "Peak", "", NULL, peak },
	    { "Work of", "", NULL, work_of } } },
	{ "Devices that ran tasks",
	  "devices",
	  "busy_s",
	  ROWS_SHOWN,
	  { { "Device", "", "name" },
	    { "API", "", "api" },
	    { "Device Time", "s", "busy_s" },
	    { "Tasks", "", "count" } } },
	{ "Found on the target", "gpus", NULL, ENGINES_SHOWN, { { "GPU", "", "device" } } },
};

static json_t *cell_make(const struct listed *column, const json_t *row, const json_t *ledger)
{
	if (!column->key)
		return column->make(row, ledger);
	json_t *value = json_object_get(row, column->key);
	return json_is_real(value) ? sheet_real(json_real_value(value))
	       : value		   ? json_copy(value)
				   : json_null();
}

static bool has_several_hosts(const json_t *rows)
{
	for (size_t i = 1; i < json_array_size(rows); i++)
		if (!str_eq(json_get_text(json_array_get(rows, i), "host"),
			    json_get_text(json_array_get(rows, 0), "host")))
			return true;
	return false;
}

static void listing_add(json_t *summary, const json_t *ledger, const struct listing *listing)
{
	const json_t *rows = json_object_get(ledger, listing->list);
	size_t count = json_array_size(rows);
	bool with_hosts = has_several_hosts(rows);
	// The lists that are ranked may have been cut before.
	SCOPED_FREE char *title =
		count <= listing->shown ? str_dup(listing->title)
		: listing->order
			? str_format("%s, the top %zu", listing->title, listing->shown)
			: str_format("%s, %zu of %zu", listing->title, listing->shown, count);
	json_t *table = sheet_table(summary, title);
	for (const struct listed *column = listing->columns; column->title; column++)
		sheet_column(table, column->title, column->unit);
	if (with_hosts)
		sheet_column(table, "Host", "");
	for (size_t i = 0; i < MIN(count, listing->shown); i++) {
		const json_t *row = json_array_get(rows, i);
		json_t *cells = sheet_row(table);
		for (const struct listed *column = listing->columns; column->title; column++)
			json_array_append_new(cells, cell_make(column, row, ledger));
		if (with_hosts)
			json_array_append_new(cells, json_text(json_get_text(row, "host")));
	}
}

void gpu_tables_add(json_t *summary, json_t *ledger, bool with_idle)
{
	ARRAY_EACH(listing, listings) {
		if (!json_array_size(json_object_get(ledger, listing->list)) ||
		    (!with_idle && str_eq(listing->list, "idle_hotspots")))
			continue;
		if (listing->order)
			ledger_rank(ledger, listing->list, listing->order, OFFLOAD_ROWS_KEPT);
		listing_add(summary, ledger, listing);
	}
}
