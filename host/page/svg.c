// The call tree as a flame graph, below a level of programs.
#include "host/base/text.h"
#include "host/page/flame.h"
#include "host/page/page.h"
#include "host/page/palette.h"
#include "host/page/scope.h"
#include "host/report/columns.h"
#include "host/report/command_line.h"
#include "host/report/summary.h"

static char *amount_text(const struct report_request *request, uint64_t weight)
{
	return metric_is_time(request->profile, request->query->metric)
		       ? str_format("%.3f s", (double)weight / 1e9)
		       : str_dup(text_count(weight).text);
}

static char *name_of(const struct profile *profile, const struct node *node)
{
	struct buf label = { 0 };
	frame_label(profile, node, &label);
	return buf_take_text(&label);
}

static void frames_gather(const struct profile *profile, const struct nodes *tree,
			  struct flame *flame)
{
	SCOPED_FREE uint32_t *colours = palette_make(profile);
	for (size_t i = 0; i < tree->len; i++) {
		const struct node *node = &tree->at[i];
		uint32_t function = profile->table->location_function[node->subject.location];
		VEC_PUSH(flame, { name_of(profile, node), .parent = node->parent,
				  .colour = grouping_is_of_frame(node->grouping) ? colours[function]
										 : COLOUR_OF_GROUP,
				  .total = node->total.weight });
	}
}

static char *subheading_of(const struct report_request *request, uint64_t total)
{
	SCOPED_FREE char *amount = amount_text(request, total);
	SCOPED_FREE char *scope = scope_describe(request->query);
	bool partial = str_eq(json_get_text(request->profile->summary, "status"), "partial");
	return str_format("%s: %s%s%s%s", metric_title(request->profile, request->query->metric),
			  amount, *scope ? ", with " : "", scope,
			  partial ? "; the result is partial" : "");
}

static struct err *print(const struct report_request *request)
{
	struct query query = query_of_flames(request->query);
	SCOPED_NODES struct nodes tree = { 0 };
	SCOPED(flame_deinit) struct flame flame = { 0 };
	query_tree(request->profile, &query, &tree);
	VEC_FREE(&query.groups);
	frames_gather(request->profile, &tree, &flame);
	uint64_t total = tree.at[0].total.weight;
	for (size_t i = 0; total && i < flame.len; i++) {
		SCOPED_FREE char *amount = amount_text(request, flame.at[i].total);
		flame.at[i].note = str_format("%s (%.1f%%)", amount,
					      100 * (double)flame.at[i].total / (double)total);
	}
	report_note_misses(request, tree.len - 1);
	SCOPED_FREE char *heading = summary_title(request->profile->summary);
	SCOPED_FREE char *subheading = subheading_of(request, total);
	SCOPED_FREE char *line = command_line_of(request->profile->summary);
	flame_print(&flame, heading, subheading, request->with_arguments ? line : "",
		    request->output.file);
	return NULL;
}

const struct report export_svg = { "svg", "a flame graph, as a picture", print, HAS_NO_LIMIT };
