// What the summary of an imported recording says of it.
#include "host/replay/imported.h"
#include "host/summary/sections.h"

static json_t *events_json(struct facts facts)
{
	SCOPED_FREE char *text = facts_text(facts, IMPORT_FACT_EVENTS);
	json_t *events = json_array();
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		uint64_t samples = strtoull(line, &line, 10);
		if (*line)
			json_array_append_new(events,
					      json_pack("{s:o, s:o}", "name", json_text(line + 1),
							"samples", sheet_integer(samples)));
	}
	return events;
}

void imported_section(json_t *summary, const struct findings *findings)
{
	struct facts facts = stream_facts(findings->stream);
	if (!stream_is_imported(findings->stream))
		return;
	SCOPED_FREE char *command = facts_text(facts, IMPORT_FACT_COMMAND);
	SCOPED_FREE char *reason =
		str_format("imported from a recording%s%s", *command ? " by " : "", command);
	json_object_set_new(summary, "stop_reason", json_text(reason));
	json_object_set_new(summary, "stopped_by", json_null());
	json_object_set_new(summary, "subject", json_pack("{s:s}", "kind", "imported"));
	json_object_set_new(summary, "samples", sheet_integer(findings->tally->samples));
	json_object_del(summary, "event_samples");
	json_object_set_new(summary, "lost_samples",
			    sheet_integer(json_get_count(summary, "lost_samples") +
					  (uint64_t)facts_number(facts, IMPORT_FACT_LOST, 0)));
	json_object_set_new(
		summary, "imported",
		json_pack("{s:o, s:o, s:o, s:o, s:o}", "file", sheet_fact(facts, IMPORT_FACT_FILE),
			  "command", json_text(command), "sampling",
			  sheet_fact(facts, IMPORT_FACT_SAMPLING), "cpu_time",
			  sheet_fact(facts, IMPORT_FACT_TIME), "events", events_json(facts)));
}
