// One page that holds the profile, and the script that explores it.
#include <zlib.h>

#include "host/base/text.h"
#include "host/base/version.h"
#include "host/page/columns.h"
#include "host/page/page.h"
#include "host/page/places.h"
#include "host/page/scope.h"
#include "host/page/template.h"
#include "host/profile/moments.h"
#include "host/report/summary.h"
#include "sonde/clock.h"

// Higher levels take three times as long, and save a few percent.
#define DEFLATE_LEVEL 3

// Browsers make no string longer than 512 MiB, and base64 adds a third.
#define DATA_MAX_BYTES (350 * MIB)

static json_t *metrics_json(const struct profile *profile)
{
	json_t *metrics = json_array();
	for (uint32_t metric = 0; metric < metric_count(profile); metric++) {
		const char *kind = metric == metric_of_tasks(profile) ? "task"
				   : metric_is_wait(profile, metric)  ? "wait"
				   : metric_is_time(profile, metric)  ? "cpu"
								      : "count";
		json_array_append_new(
			metrics,
			json_pack("{s:o, s:o, s:s}", "name",
				  json_safe_text(metric_name(profile, metric)), "title",
				  json_safe_text(metric_title(profile, metric)), "kind", kind));
	}
	return metrics;
}

// The whole run, but for what -time-filter or a ring buffer has cut off.
static struct extent span_of(const struct report_request *request, struct extent sampled)
{
	const json_t *summary = request->profile->summary;
	const struct query *query = request->query;
	struct extent span = {
		json_object_get(summary, "ring_buffer_s") ? sampled.begin_us : 0,
		MAX(sampled.end_us, seconds_get_ns(summary, "elapsed_s") / NS_PER_US),
	};
	if (query->ranges.len) {
		span.begin_us = MAX(span.begin_us, query->ranges.at[0].begin_ns / NS_PER_US);
		span.end_us =
			MIN(span.end_us, (VEC_LAST(&query->ranges).end_ns - 1) / NS_PER_US + 1);
	}
	span.end_us = MAX(span.end_us, span.begin_us + 1);
	return span;
}

// The length of the JSON, the JSON, and the columns.
static void data_put(struct buf *out, const struct report_request *given)
{
	const struct profile *profile = given->profile;
	struct query query = query_regrouped(given->query, GROUPING_COUNT, GROUPING_COUNT);
	struct report_request request = *given;
	query.breadth = WEIGH_ALL;
	request.query = &query;
	SCOPED_NODES struct nodes tree = { 0 };
	SCOPED(names_deinit) struct names names;
	SCOPED_BUF struct buf columns = { 0 };
	SCOPED_FREE struct row_keys *keys =
		mem_zalloc(profile->table->n_location_outer, sizeof(*keys));
	SCOPED_FREE char *scope = scope_describe(&query);
	query_tree(profile, &query, &tree);
	if (query.filters.len || query.ranges.len)
		report_note_misses(&request, tree.len - 1);
	names_init(&names, profile);
	places_list(&names, &query);
	json_t *listings = listings_make(&request, &tree, &names, keys);
	struct extent span = span_of(&request, columns_put(&columns, &query, &tree, keys, &names));
	json_object_update_new(names.json,
			       json_pack("{s:o, s:s, s:o, s:I, s:I, s:I, s:o, s:o, s:o}", "summary",
					 json_safe_copy(profile->summary), "version", SONDE_VERSION,
					 "scope", json_safe_text(scope), "begin",
					 (json_int_t)span.begin_us, "end", (json_int_t)span.end_us,
					 "metric", (json_int_t)query.metric, "metrics",
					 metrics_json(profile), "series", places_series(&names),
					 "listings", listings));
	json_object_set_new(names.json, "hasSource", json_boolean(!request.no_source));
	SCOPED_FREE char *text =
		mem_check(json_dumps(names.json, JSON_COMPACT | JSON_REAL_PRECISION(12)));
	buf_put_varint(out, strlen(text));
	buf_put_text(out, text);
	buf_put(out, columns.at, columns.len);
}

static struct err *print(const struct report_request *request)
{
	SCOPED_BUF struct buf data = { 0 };
	SCOPED_BUF struct buf deflated = { 0 };
	data_put(&data, request);
	uLongf len = compressBound(data.len);
	if (compress2(buf_room(&deflated, len), &len, data.at, data.len, DEFLATE_LEVEL) != Z_OK)
		mem_exhausted();
	deflated.len = len;
	if (len > DATA_MAX_BYTES)
		return err_new(
			ERR_FAILED,
			"the page would hold %s of data, which no browser opens; export a part "
			"with -time-filter or -filter",
			text_bytes(len).text);
	SCOPED_FREE char *title = summary_title(request->profile->summary);
	template_print(title, &deflated, request->output.file);
	return NULL;
}

const struct report export_html = {
	"html", "one page for a browser: flame graph, tables, timeline and source", print,
	IS_BINARY | HAS_NO_GROUPS | TAKES_SOURCE
};
