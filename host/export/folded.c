// One line a stack, as flame graph tools read it: "process;outermost;...;innermost COUNT".
#include "host/base/text.h"
#include "host/export/export.h"
#include "sonde/digest.h"
#include "sonde/map.h"

// Processes or functions of the same name give the same line, which is printed once.
struct line {
	uint32_t node;
	uint64_t samples;
};

VEC_DECLARE(lines, struct line);

static char *frame_name(const struct profile *profile, const struct node *node)
{
	SCOPED_BUF struct buf label = { 0 };
	if (node->grouping == GROUP_SOURCE_LINE) {
		grouping_label(profile, GROUP_SOURCE_FILE, node->subject, &label);
		buf_put_text(&label, ":");
	}
	grouping_label(profile, node->grouping, node->subject, &label);
	char *name = text_safe(buf_text(&label));
	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';
	return name;
}

static void lines_gather(const struct nodes *tree, const struct str_vec *names, struct lines *lines)
{
	SCOPED(map_deinit) struct map index = { 0 };
	VEC_RESERVE(lines, tree->len);
	SCOPED_FREE uint32_t *line_of = mem_zalloc(tree->len, sizeof(*line_of));
	for (uint32_t node = 1; node < tree->len; node++) {
		XXH128_hash_t hash = XXH3_128bits_withSeed(names->at[node], strlen(names->at[node]),
							   line_of[tree->at[node].parent]);
		struct map_slot *slot = map_claim(&index, hash.high64, hash.low64);
		if (!slot->value)
			slot->value = 1 + VEC_PUSH(lines, { node, 0 });
		line_of[node] = (uint32_t)slot->value;
		lines->at[slot->value - 1].samples += tree->at[node].self.samples;
	}
}

static int line_compare(const void *left, const void *right)
{
	const struct line *a = left;
	const struct line *b = right;
	return a->samples != b->samples ? ORDER(b->samples, a->samples) : ORDER(a->node, b->node);
}

static struct err *print(const struct report_request *request)
{
	struct query query = query_regrouped(request->query, GROUP_PROCESS, GROUPING_COUNT);
	query.samples_only = true;
	struct nodes tree = { 0 };
	struct lines lines = { 0 };
	struct u32_vec path = { 0 };
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	query_tree(request->profile, &query, &tree);
	VEC_PUSH(&names, NULL);
	for (size_t node = 1; node < tree.len; node++)
		VEC_PUSH(&names, frame_name(request->profile, &tree.at[node]));
	lines_gather(&tree, &names, &lines);
	VEC_SORT(&lines, line_compare);

	for (size_t i = 0;
	     i < lines.len && lines.at[i].samples && (!request->limit || i < request->limit); i++) {
		for (uint32_t node = lines.at[i].node; node; node = tree.at[node].parent)
			VEC_PUSH(&path, node);
		while (path.len) {
			fputs(names.at[path.at[--path.len]], request->output.file);
			fputc(path.len ? ';' : ' ', request->output.file);
		}
		fprintf(request->output.file, "%llu\n", (unsigned long long)lines.at[i].samples);
	}
	VEC_FREE(&path);
	VEC_FREE(&lines);
	nodes_deinit(&tree);
	VEC_FREE(&query.groups);
	return NULL;
}

const struct report export_folded = { "folded",
				      "one line a stack with its samples, for flame graph tools",
				      print };
