#include "host/page/listings.h"

#include "host/profile/scan.h"
#include "host/report/annotate.h"
#include "sonde/digest.h"

// How many functions are listed for the chosen metric, unless -limit says; other metrics get fewer.
#define LISTED_FUNCTIONS 40
#define OTHER_METRICS_DIVISOR 4

// A longer listing keeps only the rows that are near a sampled one.
#define WHOLE_ROWS 1500
#define CONTEXT_ROWS 12

struct hot_function {
	uint32_t function;
	uint64_t weight;
};

VEC_DECLARE(hot_functions, struct hot_function);

struct lister {
	struct console console; // first; it turns what annotation says into the listing's notes
	const struct report_request *request;
	json_t *notes;
	struct u32_vec *stacks; // of each listed function: one for each of its sampled locations
	struct map lines, instructions; // the keys of the function at hand
	struct map binaries;
	uint32_t last_key;
};

static int hot_compare(const void *left, const void *right)
{
	const struct hot_function *a = left;
	const struct hot_function *b = right;
	return a->weight != b->weight ? ORDER(b->weight, a->weight)
				      : ORDER(a->function, b->function);
}

// `column` is among the tree's events, or one past them for CPU time.
static void hottest_mark(const Pb__Profile *in, const struct nodes *tree, size_t column,
			 size_t count, bool *is_listed)
{
	struct hot_functions all = { mem_zalloc(in->n_function_name, sizeof(*all.at)),
				     in->n_function_name };
	for (size_t i = 1; i < tree->len; i++) {
		uint32_t function = in->location_function[tree->at[i].subject.location];
		all.at[function].function = function;
		if (in->location_address[tree->at[i].subject.location])
			all.at[function].weight += column < tree->events.len
							   ? nodes_weight(tree, i, column)->self
							   : tree->at[i].self.ns;
	}
	VEC_SORT(&all, hot_compare);
	for (size_t i = 0; i < MIN(count, all.len) && all.at[i].weight; i++)
		is_listed[all.at[i].function] = true;
	VEC_FREE(&all);
}

static void stacks_gather(struct lister *lister, const struct nodes *tree)
{
	const struct report_request *request = lister->request;
	const Pb__Profile *in = request->profile->table;
	size_t count = request->limit ? request->limit : LISTED_FUNCTIONS;
	SCOPED_FREE bool *is_listed = mem_zalloc(in->n_function_name, sizeof(*is_listed));
	SCOPED_FREE bool *is_met = mem_zalloc(in->n_location_outer, sizeof(*is_met));
	for (size_t column = 0; column <= tree->events.len; column++) {
		uint32_t metric = column < tree->events.len ? tree->events.at[column] : METRIC_CPU;
		hottest_mark(in, tree, column,
			     metric == request->query->metric ? count
							      : count / OTHER_METRICS_DIVISOR,
			     is_listed);
	}
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, request->profile, request->query);
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		uint32_t location = entry->subject.location;
		if (!is_met[location] && is_listed[in->location_function[location]])
			VEC_PUSH(&lister->stacks[in->location_function[location]], entry->stack);
		is_met[location] = true;
	}
}

static void note_keep(struct console *console, const char *text)
{
	static const char prefix[] = "warning: ";
	const char *sentence = text + (str_starts(text, prefix) ? strlen(prefix) : 0);
	json_array_append_new(((struct lister *)console)->notes, json_safe_text(sentence));
}

static void status_ignore(struct console *console, const char *text)
{
	(void)console, (void)text;
}

// Annotates a profile that has one sample at each of the function's locations and no others. That
// serves every metric, keeps overloads apart, and does not take longer with more samples.
static void annotate_alone(struct lister *lister, uint32_t function,
			   struct err *(*annotate)(const struct report_request *, struct table *),
			   struct table *table)
{
	const struct u32_vec *stacks = &lister->stacks[function];
	struct profile profile = *lister->request->profile;
	Pb__Profile alone = *profile.table;
	SCOPED_FREE uint32_t *zeros = mem_zalloc(stacks->len, sizeof(*zeros));
	SCOPED_FREE uint64_t *ones = mem_zalloc(stacks->len, sizeof(*ones));
	for (size_t i = 0; i < stacks->len; i++)
		ones[i] = 1;
	alone.sample_stack = stacks->at;
	alone.sample_thread = alone.sample_cpu = zeros;
	alone.sample_time_us = alone.sample_weight_ns = ones;
	alone.n_sample_stack = alone.n_sample_thread = alone.n_sample_cpu = stacks->len;
	alone.n_sample_time_us = alone.n_sample_weight_ns = stacks->len;
	alone.n_hit_event = alone.n_task_name = 0;
	profile.table = &alone;

	struct query query = { .no_inlines = lister->request->query->no_inlines };
	struct report_request request = *lister->request;
	request.profile = &profile;
	request.query = &query;
	request.console = &lister->console;
	request.binaries = &lister->binaries;
	request.function = profile_text(&profile, alone.function_name[function]);
	SCOPED(err_release) struct err *err = annotate(&request, table);
	if (err) {
		note_keep(&lister->console, "this function has no line information; build it with "
					    "-g, or give its debug file with -search-dir");
		table_deinit(table);
	}
}

static uint32_t key_of(struct lister *lister, struct map *keys, uint64_t a, uint64_t b)
{
	struct map_slot *slot = map_claim(keys, a, b);
	if (!slot->value)
		slot->value = ++lister->last_key;
	return (uint32_t)slot->value;
}

static uint64_t file_hash(const char *path)
{
	return XXH3_64bits(path_base(path), strlen(path_base(path)));
}

static const char *cell_text(const struct table *table, size_t row, const char *title)
{
	for (size_t column = 0; column < table->columns.len; column++)
		if (table->columns.at[column].use != USE_NEVER &&
		    str_eq(table->columns.at[column].title, title))
			return table_cell(table, row, column)->text;
	return "";
}

// A key goes to one row only.
static uint32_t key_take(struct lister *lister, const struct table *table, size_t row,
			 bool is_source)
{
	struct map *keys = is_source ? &lister->lines : &lister->instructions;
	uint64_t a =
		strtoull(cell_text(table, row, is_source ? "Source Line" : "Address"), NULL, 0);
	uint64_t b = is_source ? file_hash(cell_text(table, row, "Source File"))
			       : table_cell(table, row, table->columns.len - 1)->count;
	uint32_t key = (uint32_t)map_get(keys, a, b);
	map_remove(keys, a, b);
	return key;
}

static json_t *row_json(uint32_t key, const char *line, const char *text, const char *place)
{
	return json_pack("{s:I, s:s, s:o, s:o}", "key", (json_int_t)key, "line", line, "text",
			 json_safe_text(text), "place", json_safe_text(place));
}

static json_t *rows_json(struct lister *lister, uint32_t function, bool is_source)
{
	SCOPED(table_deinit) struct table table = { 0 };
	annotate_alone(lister, function, is_source ? annotate_source : annotate_assembly, &table);
	size_t count = table_rows(&table);
	SCOPED_FREE uint32_t *keys = mem_zalloc(count, sizeof(*keys));
	SCOPED_FREE bool *is_near = mem_zalloc(count + CONTEXT_ROWS, sizeof(*is_near));
	for (size_t row = 0; row < count; row++) {
		size_t before = MIN(row, CONTEXT_ROWS);
		keys[row] = key_take(lister, &table, row, is_source);
		if (keys[row])
			memset(is_near + row - before, true, before + 1 + CONTEXT_ROWS);
	}
	json_t *rows = json_array();
	for (size_t row = 0; row < count; row++) {
		const char *place = cell_text(&table, row, is_source ? "Source File" : "Address");
		const char *text = cell_text(&table, row, is_source ? "Source" : "Assembly");
		const char *build = cell_text(&table, row, ASSEMBLY_BUILD);
		if (*build && (!row || build != cell_text(&table, row - 1, ASSEMBLY_BUILD)))
			json_array_append_new(rows, row_json(0, "", build, ""));
		if (count <= WHOLE_ROWS || is_near[row])
			json_array_append_new(rows, row_json(keys[row],
							     cell_text(&table, row, "Source Line"),
							     text, place));
		else if (!row || is_near[row - 1])
			json_array_append_new(rows, row_json(0, "", "…", is_source ? place : ""));
	}
	return rows;
}

static json_t *listing_json(struct lister *lister, uint32_t function, struct names *names,
			    struct row_keys *keys)
{
	const struct profile *profile = lister->request->profile;
	const Pb__Profile *in = profile->table;
	const struct u32_vec *stacks = &lister->stacks[function];
	uint32_t at = 0;
	map_clear(&lister->lines);
	map_clear(&lister->instructions);
	for (size_t i = 0; i < stacks->len; i++) {
		at = query_location(lister->request->query, in, in->stack_location[stacks->at[i]]);
		keys[at].line = key_of(lister, &lister->lines, in->location_line[at],
				       file_hash(profile_text(profile, in->location_file[at])));
		keys[at].instruction =
			key_of(lister, &lister->instructions, in->location_address[at],
			       profile_location_module(profile, at));
	}
	lister->notes = json_array();
	json_t *source = rows_json(lister, function, true);
	json_t *assembly = rows_json(lister, function, false);
	return json_pack("{s:I, s:o, s:o, s:o}", "frame",
			 (json_int_t)names_function(names, (struct subject){ at }), "notes",
			 lister->notes, "source", source, "assembly", assembly);
}

json_t *listings_make(const struct report_request *request, const struct nodes *tree,
		      struct names *names, struct row_keys *keys)
{
	size_t functions = request->profile->table->n_function_name;
	struct lister lister = { { note_keep, status_ignore },
				 request,
				 .stacks = mem_zalloc(functions, sizeof(*lister.stacks)) };
	json_t *listings = json_array();
	stacks_gather(&lister, tree);
	for (uint32_t function = 0; function < functions; function++) {
		if (lister.stacks[function].len)
			json_array_append_new(listings,
					      listing_json(&lister, function, names, keys));
		VEC_FREE(&lister.stacks[function]);
	}
	free(lister.stacks);
	annotate_binaries_close(&lister.binaries);
	map_deinit(&lister.lines);
	map_deinit(&lister.instructions);
	return listings;
}
