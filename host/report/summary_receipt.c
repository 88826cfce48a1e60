// What a collection took in, lost and cost.
#include "host/base/text.h"
#include "host/report/summary.h"

// Rounds down, so that "100%" means all.
static double percent(uint64_t part, uint64_t whole)
{
	uint64_t tenths = part * 1000 / whole;
	return (double)tenths / 10;
}

static void put_samples(const struct output *output, const json_t *summary)
{
	const json_t *stacks = json_object_get(summary, "stacks");
	uint64_t of_events = json_get_count(summary, "event_samples");
	uint64_t samples = json_get_count(summary, "samples");
	uint64_t lost = json_get_count(summary, "lost_samples");
	const json_t *imported = json_object_get(summary, "imported");
	SCOPED_FREE char *events = of_events ? str_format(" of which %s are of events, and",
							  text_count(of_events).text)
					     : str_dup("");
	double longest = json_get_number(summary, "longest_sampling_interval_s");
	SCOPED_FREE char *upto = longest > 0 ? str_format(" to %g", longest * 1000) : str_dup("");
	SCOPED_FREE char *kind =
		imported ? str_dup(json_get_text(imported, "sampling"))
			 : str_format(",%s one for each %g%s ms of CPU time", events,
				      json_get_number(summary, "sampling_interval_s") * 1000, upto);
	summary_put_line(output, lost ? STYLE_ALERT : STYLE_FAINT, "Samples",
			 "%s%s%s; %s lost, %s without a name", text_count(samples).text,
			 imported && *kind ? ": " : "", kind, text_count(lost).text,
			 text_count(json_get_count(summary, "unresolved_samples")).text);
	if (json_is_false(json_object_get(summary, "stacks_collected")))
		summary_put_line(output, STYLE_FAINT, "Stacks", "not collected");
	else if (samples)
		summary_put_line(output, STYLE_FAINT, "Stacks",
				 "%.1f%% complete; %s joined, %s truncated",
				 percent(json_get_count(stacks, "complete"), samples),
				 text_count(json_get_count(stacks, "joined")).text,
				 text_count(json_get_count(stacks, "truncated")).text);
}

void summary_put_receipt(const struct output *output, const json_t *summary)
{
	const json_t *agent = json_object_get(summary, "agent");
	fputc('\n', output->file);
	if (str_eq(json_get_text(summary, "sampler"), "none"))
		summary_put_line(output, STYLE_FAINT, "Samples",
				 "none: this collection only counts");
	else
		put_samples(output, summary);
	if (json_object_get(summary, "imported"))
		return;
	summary_put_line(
		output, STYLE_FAINT, "Link", "%s received; %s of binaries fetched; agent %s",
		text_bytes(json_get_count(summary, "wire_bytes")).text,
		text_bytes(json_get_count(summary, "fetched_bytes")).text,
		json_get_count(summary, "uploaded_agent_bytes") ? "installed" : "was cached");
	if (json_get_count(agent, "peak_rss_bytes"))
		summary_put_line(
			output, STYLE_FAINT, "Agent",
			json_object_get(summary, "members")
				? "%.3f s of CPU time in all, and at most %s of memory each"
				: "%.3f s of CPU time, %s of memory",
			json_get_number(agent, "cpu_time_s"),
			text_bytes(json_get_count(agent, "peak_rss_bytes")).text);
	summary_put_clock(output, summary);
}
