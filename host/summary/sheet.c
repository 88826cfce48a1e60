#include "host/summary/sheet.h"

#include <math.h>

static json_t *member(json_t *summary, const char *key, json_t *(*make)(void))
{
	if (!json_object_get(summary, key))
		json_object_set_new(summary, key, make());
	return json_object_get(summary, key);
}

// A name may hold a target's bytes.
static void set_named(json_t *summary, const char *key, const char *name, json_t *value)
{
	SCOPED_JSON json_t *valid = json_text(name);
	json_object_set_new(member(summary, key, json_object), json_string_value(valid), value);
}

json_t *sheet_integer(uint64_t count)
{
	return json_integer((json_int_t)MIN(count, (uint64_t)INT64_MAX));
}

json_t *sheet_real(double value)
{
	double rounded = round(value * 1e6) / 1e6;
	return isfinite(rounded) ? json_real(rounded + 0.0) : json_null(); // the sum ends a -0
}

json_t *sheet_count_of(double estimate)
{
	return estimate >= 0 && estimate < 1e18 ? json_integer(llround(estimate)) : json_null();
}

void sheet_coverage(json_t *details, double coverage)
{
	if (coverage < 1)
		json_object_set_new(details, "coverage", sheet_real(coverage));
}

void sheet_weigh(json_t *details, double weight)
{
	json_object_set_new(details, "weight", sheet_real(weight));
}

void sheet_per_host(json_t *details)
{
	json_object_set_new(details, "per_host", json_true());
}

static json_t *metric_add(json_t *summary, const char *name, const char *unit, json_t *value)
{
	json_t *details = json_pack("{s:s}", "unit", unit);
	set_named(summary, "metrics", name, value);
	set_named(summary, "metric_details", name, details);
	return details;
}

json_t *sheet_metric(json_t *summary, const char *name, const char *unit, double value)
{
	return metric_add(summary, name, unit, sheet_real(value));
}

json_t *sheet_count(json_t *summary, const char *name, uint64_t count)
{
	return metric_add(summary, name, "", sheet_integer(count));
}

PRINTF_LIKE(1, 0) static json_t *text_of(const char *format, va_list args)
{
	SCOPED_FREE char *text = str_vformat(format, args);
	return json_text(text);
}

void sheet_unavailable(json_t *summary, const char *name, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	set_named(summary, "unavailable", name, text_of(format, args));
	va_end(args);
}

void sheet_advice(json_t *summary, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	json_array_append_new(member(summary, "advice", json_array), text_of(format, args));
	va_end(args);
}

void sheet_warn(json_t *summary, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	json_array_append_new(member(summary, "warnings", json_array), text_of(format, args));
	va_end(args);
}

json_t *sheet_table(json_t *summary, const char *title)
{
	json_t *table =
		json_pack("{s:o, s:[], s:[]}", "title", json_text(title), "columns", "rows");
	json_array_append_new(member(summary, "tables", json_array), table);
	return table;
}

void sheet_column(json_t *table, const char *title, const char *unit)
{
	json_array_append_new(json_object_get(table, "columns"),
			      json_pack("{s:o, s:s}", "title", json_text(title), "unit", unit));
}

json_t *sheet_row(json_t *table)
{
	json_t *row = json_array();
	json_array_append_new(json_object_get(table, "rows"), row);
	return row;
}

json_t *sheet_fact(struct facts facts, const char *key)
{
	SCOPED_FREE char *text = facts_text(facts, key);
	return json_text(text);
}
