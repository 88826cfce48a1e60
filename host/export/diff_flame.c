#include "host/export/diff_flame.h"

#include <math.h>

#include "host/export/paths.h"
#include "host/page/flame.h"

// Narrower frames could not be seen.
#define LEAST_SHARE 5e-5

struct sums {
	struct compared row;
	uint32_t frame;
};

VEC_DECLARE(all_sums, struct sums);

static void name_make(const void *side, const struct node *node, struct buf *out)
{
	pairing_label(side, node->grouping, node->subject, out);
}

// Any sure change shows, and one by a factor of two has the full colour.
static uint32_t colour_of(const struct compared *row)
{
	if (row->change == CHANGE_UNSURE)
		return flame_colour_of_change(0);
	double base = row->sides[SIDE_BASE].value;
	double doublings = base > 0 ? fabs(log2(row->sides[SIDE_NEW].value / base)) : 1;
	return flame_colour_of_change((row->change == CHANGE_MORE ? 1 : -1) *
				      (0.35 + 0.65 * doublings));
}

static struct flame_frame frame_make(const struct comparison *comparison, struct compared row)
{
	struct buf note = { 0 };
	compared_judge(&row, comparison);
	compared_describe(&row, comparison, &note);
	return (struct flame_frame){ .note = buf_take_text(&note),
				     .colour = colour_of(&row),
				     .total = (uint64_t)row.sides[SIDE_NEW].value };
}

// A path comes after its ancestors.
static uint32_t common_ancestor(const struct paths *paths, uint32_t a, uint32_t b)
{
	while (a != b) {
		uint32_t *later = a > b ? &a : &b;
		*later = paths->list.at[*later].parent;
	}
	return a;
}

// An entry is fresh for the frames below those that it shares with its thread's last one.
static void entries_weigh(const struct profile *profile, const struct query *query,
			  const struct paths *paths, const uint32_t *path_of_stack,
			  struct estimate *totals)
{
	SCOPED_FREE struct trail *trails =
		mem_zalloc(profile->table->n_thread_pid, sizeof(*trails));
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, profile, query);
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		struct trail *trail = &trails[entry->subject.thread];
		struct doubt doubt = entry_doubt(profile, entry, trail->time_us);
		uint32_t path = path_of_stack[entry->stack];
		totals[path].value += (double)entry->weight;
		totals[path].variance += doubt.fresh;
		totals[common_ancestor(paths, path, (uint32_t)trail->place)].variance +=
			doubt.continued - doubt.fresh;
		*trail = (struct trail){ path, entry->time_us };
	}
	for (size_t path = paths->list.len; path-- > 1;) {
		totals[paths->list.at[path].parent].value += totals[path].value;
		totals[paths->list.at[path].parent].variance += totals[path].variance;
	}
}

static void run_add(struct all_sums *sums, struct paths *paths, const struct comparison *comparison,
		    enum side side, size_t run)
{
	const struct pairing *pairing = &comparison->runs[side].at[run];
	const struct profile *profile = pairing->profile;
	struct query query = query_regrouped(pairing->query, GROUPING_COUNT, GROUPING_COUNT);
	VEC_PUSH(&query.groups, query_frame_grouping(pairing->query));
	SCOPED_NODES struct nodes tree = { 0 };
	query_tree(profile, &query, &tree);
	SCOPED_FREE uint32_t *path_of = paths_add(paths, profile, &tree, name_make, pairing);
	for (size_t stack = 0; stack < profile->table->n_stack_parent; stack++)
		tree.of_stack[stack] = path_of[tree.of_stack[stack]];
	SCOPED_FREE struct estimate *totals = mem_zalloc(paths->list.len, sizeof(*totals));
	entries_weigh(profile, &query, paths, tree.of_stack, totals);
	VEC_FREE(&query.groups);
	for (size_t path = 0; path < paths->list.len; path++) {
		if (path == sums->len)
			VEC_PUSH(sums, { 0 });
		estimate_add(&sums->at[path].row.sides[side], comparison->runs[side].len,
			     totals[path].value, totals[path].variance);
	}
}

void diff_flame_print(const struct report_request *request, const struct comparison *comparison,
		      const char *heading)
{
	SCOPED(paths_deinit) struct paths paths = { 0 };
	struct all_sums sums = { 0 };
	for (enum side side = SIDE_COUNT; side--;)
		for (size_t run = 0; run < comparison->runs[side].len; run++)
			run_add(&sums, &paths, comparison, side, run);
	SCOPED(flame_deinit) struct flame flame = { 0 };
	for (uint32_t path = 0; path < sums.len; path++) {
		if (path && sums.at[path].row.sides[SIDE_NEW].value <=
				    LEAST_SHARE * comparison->total.sides[SIDE_NEW].value)
			continue;
		struct flame_frame frame =
			frame_make(comparison, path ? sums.at[path].row : comparison->total);
		frame.name = str_dup(paths_name(&paths, path));
		frame.parent = sums.at[paths.list.at[path].parent].frame;
		sums.at[path].frame = (uint32_t)VEC_PUSH(&flame, frame);
	}
	VEC_FREE(&sums);
	SCOPED_BUF struct buf legend = { 0 };
	compared_describe(&comparison->total, comparison, &legend);
	buf_put_text(&legend, ". Widths are the new run's. Red grew, blue shrank, grey is within "
			      "the noise.");
	flame_print(&flame, heading, buf_text(&legend), "", request->output.file);
}
