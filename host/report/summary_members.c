// The summary's lines about machines, ranks and clocks.
#include <ctype.h>

#include "host/base/text.h"
#include "host/report/summary.h"
#include "host/result/ranges.h"

#define LISTED_KINDS 6
#define PIECES_MAX 8

static char *machine_text(const json_t *target)
{
	uint64_t cpus = json_get_count(target, "cpus");
	return str_format("%s, Linux %s, %s CPU%s (%s)", json_get_text(target, "arch"),
			  json_get_text(target, "kernel"), text_count(cpus).text,
			  cpus == 1 ? "" : "s", json_get_text(target, "cpu"));
}

static char *hosts_text(const json_t *names)
{
	SCOPED_FREE const char **hosts = mem_zalloc(json_array_size(names), sizeof(*hosts));
	struct buf text = { 0 };
	for (size_t i = 0; i < json_array_size(names); i++)
		hosts[i] = json_string_value(json_array_get(names, i));
	ranges_put_hosts(&text, hosts, json_array_size(names), PIECES_MAX);
	return buf_take_text(&text);
}

// One line for each kind of machine.
void summary_put_targets(const struct output *output, const json_t *summary)
{
	const json_t *targets = json_object_get(summary, "targets");
	SCOPED_JSON json_t *kinds = json_object();
	size_t i;
	json_t *value;
	json_array_foreach(targets, i, value) {
		SCOPED_FREE char *kind = machine_text(value);
		if (!*json_get_text(value, "arch"))
			continue;
		if (!json_object_get(kinds, kind))
			json_object_set_new(kinds, kind, json_array());
		const char *key = json_object_get(value, "host") ? "host" : "hostname";
		json_array_append_new(json_object_get(kinds, kind),
				      json_text(json_get_text(value, key)));
	}
	const char *kind;
	size_t others = 0;
	i = 0;
	json_object_foreach(kinds, kind, value) {
		SCOPED_FREE char *hosts = hosts_text(value);
		const char *label = json_array_size(targets) > 1 ? "Targets" : "Target";
		if (i < LISTED_KINDS)
			summary_put_line(output, STYLE_FAINT, i ? "" : label, "%s: %s", hosts,
					 kind);
		others += i++ < LISTED_KINDS ? 0 : json_array_size(value);
	}
	if (others)
		summary_put_line(output, STYLE_FAINT, "", "and %s more of other kinds",
				 text_count(others).text);
}

static void watched_put(struct buf *line, const json_t *summary)
{
	SCOPED_JSON json_t *watched = json_array();
	size_t i;
	json_t *stream;
	json_array_foreach(json_object_get(summary, "streams"), i, stream)
		if (str_eq(json_get_text(stream, "role"), "watched"))
			json_array_append_new(watched, json_text(json_get_text(stream, "host")));
	SCOPED_FREE char *hosts = hosts_text(watched);
	if (*hosts)
		buf_format(line, "; watched: %s", hosts);
}

void summary_put_members(const struct output *output, const json_t *summary)
{
	static const char *const losses[][2] = { { "partial", "partial" },
						 { "absent", "no data" },
						 { "missing", "not here" } };
	const json_t *members = json_object_get(summary, "members");
	if (!members)
		return;
	SCOPED_FREE char *label = str_format("%.8ss", json_get_text(members, "kind"));
	SCOPED_BUF struct buf line = { 0 };
	uint64_t expected = json_get_count(members, "expected");
	size_t hosts = json_array_size(json_object_get(summary, "targets"));
	buf_put_text(&line, text_count(json_get_count(members, "with_data")).text);
	if (expected != json_get_count(members, "with_data"))
		buf_format(&line, " of %s", text_count(expected).text);
	if (!str_eq(label, "hosts"))
		buf_format(&line, ", on %s host%s", text_count(hosts).text, hosts == 1 ? "" : "s");
	watched_put(&line, summary);
	ARRAY_EACH(loss, losses)
		if (*json_get_text(members, (*loss)[0]))
			buf_format(&line, "; %s: %s", (*loss)[1],
				   json_get_text(members, (*loss)[0]));
	*label = (char)toupper((unsigned char)*label);
	SCOPED_FREE char *safe = text_safe(label);
	summary_put_line(output,
			 str_eq(json_get_text(summary, "status"), "partial") ? STYLE_ALERT
									     : STYLE_FAINT,
			 safe, "%s", buf_text(&line));
}

void summary_put_clock(const struct output *output, const json_t *summary)
{
	const json_t *clock = json_object_get(summary, "clock");
	double error_s = json_get_number(clock, "error_s");
	if (error_s > 0)
		summary_put_line(output, STYLE_FAINT, "Clocks",
				 "each is on the timeline to within %.3f ms (%s)",
				 error_s * 1000 + 0.000499, json_get_text(clock, "method"));
}
