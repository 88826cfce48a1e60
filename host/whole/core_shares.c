#include "host/whole/core_shares.h"

#include "host/whole/whole.h"

void core_shares_add(struct core_shares *shares, const struct member *member, const json_t *summary,
		     const json_t *details)
{
	double interval_s = json_get_number(summary, "sampling_interval_s");
	const char *time_key = json_object_get(summary, "counted_cpu_time_s") ? "counted_cpu_time_s"
									      : "cpu_time_s";
	VEC_PUSH(&shares->streams,
		 { member->host, member->first_sample, member->end_sample, summary_us(interval_s),
		   json_get_number(summary, time_key), json_get_number(details, "cores"),
		   str_dup(json_get_text(details, "siblings")) });
}

static int host_compare(const void *a, const void *b)
{
	return ORDER(((const struct core_share *)a)->host, ((const struct core_share *)b)->host);
}

double core_shares_percent(const struct core_shares *shares, const struct builder *builder,
			   double seconds)
{
	const struct core_share *streams = shares->streams.at;
	double busy = 0;
	double cores = 0;
	VEC_SORT(&shares->streams, host_compare);
	for (size_t first = 0, end = 0; first < shares->streams.len; first = end) {
		while (end < shares->streams.len && streams[end].host == streams[first].host)
			end++;
		busy += cores_busy_seconds(builder, streams + first, end - first) / seconds;
		cores += streams[first].cores;
	}
	return MIN(100 * busy / cores, 100);
}

void core_shares_deinit(struct core_shares *shares)
{
	for (size_t i = 0; i < shares->streams.len; i++)
		free(shares->streams.at[i].siblings);
	VEC_FREE(&shares->streams);
}
