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

static void run_add(struct all_sums *sums, struct paths *paths, const struct comparison *comparison,
		    enum side side, size_t run)
{
	const struct pairing *pairing = &comparison->runs[side].at[run];
	SCOPED_NODES struct nodes tree = { 0 };
	query_tree(pairing->profile, pairing->query, &tree);
	SCOPED_FREE uint32_t *path_of =
		paths_add(paths, pairing->profile, &tree, name_make, pairing);
	SCOPED_FREE struct cost *costs = mem_zalloc(paths->list.len, sizeof(*costs));
	for (size_t node = 0; node < tree.len; node++)
		cost_add(&costs[path_of[node]], &tree.at[node].total);
	for (size_t path = 0; path < paths->list.len; path++) {
		if (path == sums->len)
			VEC_PUSH(sums, { 0 });
		estimate_add(&sums->at[path].row.sides[side], comparison->runs[side].len,
			     (double)costs[path].weight,
			     sampling_variance(pairing, costs[path].weight, costs[path].samples));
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
	flame_print(&flame, heading, buf_text(&legend), request->output.file);
}
