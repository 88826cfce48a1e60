#include "host/page/places.h"

#include <math.h>

#include "host/profile/members.h"
#include "host/profile/task_totals.h"
#include "sonde/digest.h"

static int host_compare(const void *a, const void *b, void *profile)
{
	int order = stream_order(profile, GROUP_HOST, *(const uint32_t *)a, *(const uint32_t *)b);
	return order ? order : ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

void places_list(struct names *names, const struct query *query)
{
	const struct profile *profile = names->profile;
	const Pb__Profile *in = profile->table;
	json_t *hosts = json_object_get(names->json, "hosts");
	json_t *streams = json_object_get(names->json, "streams");
	SCOPED_FREE uint32_t *order = mem_zalloc(in->n_stream_host, sizeof(*order));
	size_t count = 0;
	for (uint32_t stream = 0; stream < in->n_stream_host; stream++)
		if (query_passes_stream(query, profile, stream))
			order[count++] = stream;
	qsort_r(order, count, sizeof(*order), host_compare, (void *)profile);
	for (size_t i = 0; i < count; i++) {
		uint32_t stream = order[i];
		uint32_t rank = in->stream_rank[stream];
		SCOPED_BUF struct buf host = { 0 };
		SCOPED_BUF struct buf place = { 0 };
		stream_label(profile, GROUP_HOST, stream, &host);
		stream_put_place(profile, stream, &place);
		if (!i || stream_order(profile, GROUP_HOST, order[i - 1], stream) != 0)
			json_array_append_new(hosts, json_safe_text(buf_text(&host)));
		json_array_append_new(streams,
				      json_pack("{s:I, s:I, s:o, s:b}", "host",
						(json_int_t)json_array_size(hosts) - 1, "rank",
						rank == RANK_NONE ? -1 : (json_int_t)rank, "place",
						json_safe_text(buf_text(&place)), "isCompared",
						stream_is_compared(profile, stream)));
		names->streams[stream] = 1 + (uint32_t)i;
	}
}

json_t *places_series(const struct names *names)
{
	const struct profile *profile = names->profile;
	const Pb__Profile *in = profile->table;
	SCOPED_FREE json_t **listed = mem_zalloc(in->n_series_name, sizeof(void *));
	json_t *all = json_array();
	for (size_t i = 0; i < in->n_series_name; i++) {
		uint32_t stream = in->series_stream[i];
		SCOPED_BUF struct buf name = { 0 };
		if (!names->streams[stream])
			continue;
		series_label(profile, i, &name);
		listed[i] = json_pack("{s:o, s:o, s:I, s:I, s:[], s:[]}", "name",
				      json_safe_text(buf_text(&name)), "unit",
				      json_safe_text(profile_text(profile, in->series_unit[i])),
				      "stream", (json_int_t)names->streams[stream] - 1, "begin",
				      (json_int_t)in->stream_start_us[stream], "times", "values");
		json_array_append_new(all, listed[i]);
	}
	for (size_t i = 0; i < in->n_point_series; i++) {
		const json_t *series = listed[in->point_series[i]];
		if (!series || !isfinite(in->point_value[i]))
			continue;
		json_array_append_new(json_object_get(series, "times"),
				      json_integer((json_int_t)in->point_time_us[i]));
		json_array_append_new(json_object_get(series, "values"),
				      json_real(in->point_value[i]));
	}
	return all;
}

static uint32_t queue_of(struct names *names, struct subject subject)
{
	uint64_t key = grouping_key(names->profile, GROUP_QUEUE, subject);
	uint32_t found = names_find(names, GROUP_QUEUE, key);
	if (found)
		return found - 1;
	SCOPED_BUF struct buf name = { 0 };
	SCOPED_BUF struct buf device = { 0 };
	grouping_label_alone(names->profile, GROUP_QUEUE, subject, &name);
	grouping_label(names->profile, GROUP_DEVICE, subject, &device);
	return names_add(names, "queues", GROUP_QUEUE, key,
			 json_pack("{s:o, s:o}", "name", json_safe_text(buf_text(&name)), "device",
				   json_safe_text(buf_text(&device))));
}

uint32_t places_task(struct names *names, struct subject subject)
{
	const Pb__Profile *in = names->profile->table;
	size_t task = subject.task - 1;
	if (!subject.task)
		return 0;
	uint64_t traits[] = { names_labelled(names, "taskNames", GROUP_TASK, subject),
			      queue_of(names, subject),
			      in->task_bytes[task] & INT64_MAX,
			      task_is_timed(in, task),
			      in->task_kind[task],
			      in->task_sizes[task] };
	uint64_t key = XXH3_64bits(traits, sizeof(traits));
	uint32_t found = names_find(names, GROUPING_COUNT, key);
	if (found)
		return found - 1;
	return names_add(
		names, "tasks", GROUPING_COUNT, key,
		json_pack("{s:I, s:I, s:I, s:b, s:s, s:o}", "name", (json_int_t)traits[0], "queue",
			  (json_int_t)traits[1], "bytes", (json_int_t)traits[2], "isTimed",
			  task_is_timed(in, task), "kind", task_kind_name(in->task_kind[task]),
			  "sizes",
			  json_safe_text(profile_text(names->profile, in->task_sizes[task]))));
}
