// Where the time is spent, hottest first.
#include "host/profile/row_index.h"
#include "host/report/annotate.h"
#include "host/report/list.h"
#include "host/report/spreads.h"
#include "host/report/tasks.h"

// How each row of a list is spread over the ranks or the hosts.
struct spreading {
	const struct report_request *request;
	struct imbalance imbalance;
	struct map rows;
};

static void spreading_deinit(struct spreading *spreading)
{
	imbalance_deinit(&spreading->imbalance);
	map_deinit(&spreading->rows);
}

static void spreading_find(struct spreading *spreading)
{
	const struct profile *profile = spreading->request->profile;
	const struct query *query = spreading->request->query;
	struct imbalance *imbalance = &spreading->imbalance;
	imbalance_init(imbalance, profile, query, SPREAD_BY_GROUPS);
	for (size_t i = 0; i < imbalance->rows.len; i++) {
		struct row_key key = row_key_of(profile, query, imbalance->rows.at[i].subject);
		map_claim(&spreading->rows, key.first, key.second)->pointer =
			&imbalance->rows.at[i];
	}
}

static void spread_add(struct table *table, const struct spreading *spreading,
		       struct subject subject)
{
	const struct report_request *request = spreading->request;
	struct row_key key = row_key_of(request->profile, request->query, subject);
	const struct spread *spread = map_get_pointer(&spreading->rows, key.first, key.second);
	spread_cells_add(table, request, &spreading->imbalance.members,
			 spread ? spread : &(struct spread){ 0 }, true);
}

static size_t table_fill(const struct profile *profile, const struct query *query, size_t limit,
			 const struct spreading *spreading, struct table *table)
{
	SCOPED_NODES struct nodes rows = { 0 };
	struct query wider = *query;
	wider.breadth = WEIGH_TIMES;
	query_list(profile, &wider, &rows);
	list_columns_add(table, query);
	weight_columns_add(table, profile, query, &rows);
	if (spreading)
		spread_columns_add(table, spreading->request, &spreading->imbalance.members, true);
	detail_columns_add(table, profile, query);
	for (size_t row = 0; row < rows.len; row++) {
		table->total += rows.at[row].self.weight;
		if (limit && row >= limit)
			continue;
		list_cells_add(table, profile, query, rows.at[row].subject);
		weight_cells_add(table, profile, &rows, row);
		if (spreading)
			spread_add(table, spreading, rows.at[row].subject);
		detail_cells_add(table, profile, query, rows.at[row].subject);
	}
	return rows.len;
}

size_t hotspots_table(const struct profile *profile, const struct query *query, size_t limit,
		      struct table *table)
{
	return table_fill(profile, query, limit, NULL, table);
}

static struct err *list_print(const struct report_request *request)
{
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED(spreading_deinit) struct spreading spreading = { request };
	bool spreads = spreads_are_shown(request);
	if (spreads)
		spreading_find(&spreading);
	report_note_misses(request, table_fill(request->profile, request->query, 0,
					       spreads ? &spreading : NULL, &table));
	TRY(report_print(request, &table));
	if (spreads)
		spread_note_brief(request, &spreading.imbalance.members);
	return NULL;
}

static struct err *print(const struct report_request *request)
{
	const struct query *query = request->query;
	bool annotates = request->function && query_groups_only_frames(query);
	SCOPED(table_deinit) struct table table = { 0 };
	if (query_groups_by(query, GROUP_TASK) || query_groups_by(query, GROUP_DEVICE) ||
	    query_groups_by(query, GROUP_QUEUE))
		tasks_table(request, &table);
	else if (annotates && query_groups_by(query, GROUP_ADDRESS))
		TRY(annotate_assembly(request, &table));
	else if (annotates && (!query->groups.len || query_groups_by(query, GROUP_SOURCE_LINE)))
		TRY(annotate_source(request, &table));
	else
		return list_print(request);
	return report_print(request, &table);
}

const struct report report_hotspots = { "hotspots", "time by function, or by what -group-by names",
					print };
