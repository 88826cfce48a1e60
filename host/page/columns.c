#include "host/page/columns.h"

#include "host/page/places.h"
#include "host/profile/scan.h"
#include "sonde/clock.h"

struct sample {
	uint32_t thread, site;
	uint64_t time_us, weight;
};

VEC_DECLARE(samples, struct sample);

struct gatherer {
	const struct nodes *tree;
	const struct row_keys *keys;
	struct names *names;
	struct u32_vec path_back; // how far before it its parent is: mostly 1, which deflates well
	struct u32_vec path_frame, pending;
	struct u32_vec site_path, site_line, site_instruction, site_object, site_call, site_task;
	struct map paths, sites;
	struct samples *samples; // of each metric
	struct extent extent;
};

static uint32_t path_add(struct gatherer *gatherer, uint32_t parent, uint32_t frame)
{
	VEC_PUSH(&gatherer->path_back, (uint32_t)gatherer->path_frame.len - parent);
	return (uint32_t)VEC_PUSH(&gatherer->path_frame, frame);
}

// Each program has a copy of as much of the tree as it ran.
static uint32_t path_of(struct gatherer *gatherer, uint32_t program, uint32_t node)
{
	const struct node *nodes = gatherer->tree->at;
	uint32_t path;
	for (; !(path = (uint32_t)map_get(&gatherer->paths, program, node));
	     node = nodes[node].parent) {
		VEC_PUSH(&gatherer->pending, node);
		if (!node)
			break;
	}
	while (gatherer->pending.len) {
		node = gatherer->pending.at[--gatherer->pending.len];
		path = path_add(gatherer, path,
				node ? names_function(gatherer->names, nodes[node].subject)
				     : program);
		map_claim(&gatherer->paths, program, node)->value = path;
	}
	return path;
}

static uint32_t site_of(struct gatherer *gatherer, const struct entry *entry)
{
	struct row_keys keys = gatherer->keys[entry->subject.location];
	uint32_t path = path_of(gatherer, names_program(gatherer->names, entry->subject),
				gatherer->tree->of_stack[entry->stack]);
	uint32_t object = names_object(gatherer->names, entry->subject);
	uint32_t call = entry->subject.call ? names_call(gatherer->names, entry->subject) : 0;
	uint32_t task = places_task(gatherer->names, entry->subject);
	// A task has no object.
	uint64_t circumstance = (uint64_t)call << 33 | (uint64_t)(task > 0) << 32 | (object + task);
	// A function that is inlined into itself has several lines at one instruction.
	uint32_t place = keys.line ? entry->subject.location : 0;
	struct map_slot *slot =
		map_claim(&gatherer->sites, (uint64_t)path << 32 | place, circumstance);
	if (!slot->value) {
		VEC_PUSH(&gatherer->site_line, keys.line);
		VEC_PUSH(&gatherer->site_instruction, keys.instruction);
		VEC_PUSH(&gatherer->site_object, object);
		VEC_PUSH(&gatherer->site_call, call);
		VEC_PUSH(&gatherer->site_task, task);
		slot->value = 1 + VEC_PUSH(&gatherer->site_path, path);
	}
	return (uint32_t)slot->value - 1;
}

static void gather(struct gatherer *gatherer, const struct query *query)
{
	const struct profile *profile = gatherer->names->profile;
	struct extent *extent = &gatherer->extent;
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, profile, query);
	path_add(gatherer, 0, 0);
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		bool lasts = entry->metric && metric_lasts(profile, entry->metric);
		uint64_t length_us = lasts ? (entry->weight + NS_PER_US - 1) / NS_PER_US : 1;
		VEC_PUSH(&gatherer->samples[entry->metric],
			 { names_thread(gatherer->names, entry->subject), site_of(gatherer, entry),
			   entry->time_us, entry->weight });
		extent->begin_us = MIN(extent->begin_us, entry->time_us);
		extent->end_us = MAX(extent->end_us, entry->time_us + length_us);
	}
	extent->begin_us = MIN(extent->begin_us, extent->end_us);
}

// It frees the column.
static void column_put(struct buf *out, struct u32_vec *column)
{
	buf_put_varint(out, column->len);
	for (size_t i = 0; i < column->len; i++)
		buf_put_varint(out, column->at[i]);
	VEC_FREE(column);
}

static int sample_compare(const void *left, const void *right)
{
	const struct sample *a = left;
	const struct sample *b = right;
	return a->thread != b->thread ? ORDER(a->thread, b->thread) : ORDER(a->time_us, b->time_us);
}

static void samples_put(struct buf *out, struct samples *samples, size_t threads)
{
	const struct sample *at = samples->at;
	VEC_SORT(samples, sample_compare);
	buf_put_varint(out, threads + 1);
	for (size_t thread = 0, first = 0; thread <= threads; thread++) {
		while (first < samples->len && at[first].thread < thread)
			first++;
		buf_put_varint(out, first);
	}
	buf_put_varint(out, samples->len);
	for (size_t i = 0; i < samples->len; i++)
		buf_put_varint(out, at[i].site);
	buf_put_varint(out, samples->len);
	for (size_t i = 0; i < samples->len; i++)
		buf_put_varint(out, at[i].time_us - (i && at[i - 1].thread == at[i].thread
							     ? at[i - 1].time_us
							     : 0));
	buf_put_varint(out, samples->len);
	for (size_t i = 0; i < samples->len; i++)
		buf_put_varint(out, at[i].weight);
	VEC_FREE(samples);
}

struct extent columns_put(struct buf *out, const struct query *query, const struct nodes *tree,
			  const struct row_keys *keys, struct names *names)
{
	uint32_t metrics = metric_count(names->profile);
	SCOPED_FREE struct samples *samples = mem_zalloc(metrics, sizeof(*samples));
	struct gatherer gatherer = { tree, keys, names, .samples = samples,
				     .extent = { UINT64_MAX, 0 } };
	struct query by_call = query_regrouped(query, GROUP_MPI_CALL, GROUPING_COUNT);
	gather(&gatherer, &by_call);
	VEC_FREE(&by_call.groups);
	VEC_FREE(&gatherer.pending);
	map_deinit(&gatherer.paths);
	map_deinit(&gatherer.sites);
	column_put(out, &gatherer.path_back);
	column_put(out, &gatherer.path_frame);
	column_put(out, &gatherer.site_path);
	column_put(out, &gatherer.site_line);
	column_put(out, &gatherer.site_instruction);
	column_put(out, &gatherer.site_object);
	column_put(out, &gatherer.site_call);
	column_put(out, &gatherer.site_task);
	for (uint32_t metric = 0; metric < metrics; metric++)
		samples_put(out, &samples[metric],
			    json_array_size(json_object_get(names->json, "threads")));
	return gatherer.extent;
}
