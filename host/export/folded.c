// One line a stack, as flame graph tools read it: "process;outermost;...;innermost COUNT".
#include "host/export/export.h"
#include "host/export/paths.h"
#include "host/report/put.h"
#include "sonde/clock.h"

struct line {
	uint32_t path;
	uint64_t count;
};

static int line_compare(const void *left, const void *right)
{
	const struct line *a = left;
	const struct line *b = right;
	return a->count != b->count ? ORDER(b->count, a->count) : ORDER(a->path, b->path);
}

static void name_make(const void *profile, const struct node *node, struct buf *out)
{
	SCOPED_BUF struct buf label = { 0 };
	frame_label(profile, node, &label);
	put_safe(out, buf_text(&label));
	for (char *at = buf_text(out); (at = strchr(at, ';'));)
		*at = ':';
}

// Samples, unless the user asks for another time, which is in microseconds, or an event.
static uint64_t count_of(const struct report_request *request, const struct cost *cost)
{
	if (request->query->metric == METRIC_CPU ||
	    (!request->names_metric && !query_is_of_tasks(request->query)))
		return cost->samples;
	return metric_is_time(request->profile, request->query->metric)
		       ? (cost->weight + NS_PER_US / 2) / NS_PER_US
		       : cost->weight;
}

static struct err *print(const struct report_request *request)
{
	struct query query = query_of_flames(request->query);
	query.samples_only = true;
	SCOPED_NODES struct nodes tree = { 0 };
	SCOPED(paths_deinit) struct paths paths = { 0 };
	query_tree(request->profile, &query, &tree);
	VEC_FREE(&query.groups);
	report_note_misses(request, tree.len - 1);
	SCOPED_FREE uint32_t *path_of =
		paths_add(&paths, request->profile, &tree, name_make, request->profile);
	SCOPED_FREE struct line *lines = mem_zalloc(paths.list.len, sizeof(*lines));
	for (size_t node = 1; node < tree.len; node++)
		lines[path_of[node]].count += count_of(request, &tree.at[node].self);
	size_t count = 0;
	for (uint32_t path = 0; path < paths.list.len; path++)
		if (lines[path].count)
			lines[count++] = (struct line){ path, lines[path].count };
	qsort(lines, count, sizeof(*lines), line_compare);

	SCOPED_BUF struct buf out = { 0 };
	struct u32_vec frames = { 0 };
	for (size_t i = 0; i < (request->limit ? MIN(request->limit, count) : count); i++) {
		for (uint32_t path = lines[i].path; path; path = paths.list.at[path].parent)
			VEC_PUSH(&frames, path);
		while (frames.len) {
			buf_put_text(&out, paths_name(&paths, frames.at[--frames.len]));
			put_char(&out, frames.len ? ';' : ' ');
		}
		put_count(&out, lines[i].count);
		put_char(&out, '\n');
		put_spill(&out, request->output.file);
	}
	put_flush(&out, request->output.file);
	VEC_FREE(&frames);
	return NULL;
}

const struct report export_folded = { "folded",
				      "one line a stack with its samples, for flame graph tools",
				      print, HAS_NO_COMMAND_LINE };
