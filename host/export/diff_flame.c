#include "host/export/diff_flame.h"

#include <math.h>

#include "host/export/paths.h"
#include "host/page/flame.h"

// Narrower frames could not be seen.
#define LEAST_SHARE 5e-5

struct sums {
	struct cost sides[SIDE_COUNT];
	uint32_t frame;
};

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

static struct flame_frame frame_make(const struct comparison *comparison, const struct sums *sums,
				     bool is_root)
{
	struct compared row = comparison->total;
	for (enum side side = 0; side < SIDE_COUNT && !is_root; side++) {
		const struct cost *cost = &sums->sides[side];
		row.sides[side] =
			(struct estimate){ (double)cost->weight,
					   sampling_variance(&comparison->sides[side], cost->weight,
							     cost->samples) };
	}
	compared_judge(&row, comparison);
	struct buf note = { 0 };
	compared_describe(&row, comparison, &note);
	return (struct flame_frame){ .note = buf_take_text(&note),
				     .colour = colour_of(&row),
				     .total = sums->sides[SIDE_NEW].weight };
}

void diff_flame_print(const struct report_request *request, const struct comparison *comparison,
		      const char *base_dir)
{
	SCOPED(paths_deinit) struct paths paths = { 0 };
	VEC(struct sums) sums = { 0 };
	for (enum side which = SIDE_COUNT; which--;) {
		const struct pairing *side = &comparison->sides[which];
		SCOPED_NODES struct nodes tree = { 0 };
		query_tree(side->profile, side->query, &tree);
		SCOPED_FREE uint32_t *path_of =
			paths_add(&paths, side->profile, &tree, name_make, side);
		while (sums.len < paths.list.len)
			VEC_PUSH(&sums, { 0 });
		for (size_t node = 0; node < tree.len; node++)
			cost_add(&sums.at[path_of[node]].sides[which], &tree.at[node].total);
	}
	SCOPED(flame_deinit) struct flame flame = { 0 };
	for (uint32_t path = 0; path < sums.len; path++) {
		if (path && (double)sums.at[path].sides[SIDE_NEW].weight <=
				    LEAST_SHARE * comparison->total.sides[SIDE_NEW].value)
			continue;
		struct flame_frame frame = frame_make(comparison, &sums.at[path], !path);
		frame.name = str_dup(paths_name(&paths, path));
		frame.parent = sums.at[paths.list.at[path].parent].frame;
		sums.at[path].frame = (uint32_t)VEC_PUSH(&flame, frame);
	}
	VEC_FREE(&sums);
	SCOPED_FREE char *heading = str_format(
		"%s from %s to %s", metric_title(request->profile, request->query->metric),
		base_dir, request->result->dir);
	SCOPED_BUF struct buf legend = { 0 };
	compared_describe(&comparison->total, comparison, &legend);
	buf_put_text(&legend, ". Widths are the new run's. Red grew, blue shrank, grey is within "
			      "the noise.");
	flame_print(&flame, heading, buf_text(&legend), request->output.file);
}
