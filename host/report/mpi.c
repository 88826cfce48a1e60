// Time in MPI: by call and over the ranks, or by what -group-by names.
#include "host/profile/mpi_calls.h"
#include "host/profile/row_index.h"
#include "host/report/list.h"
#include "host/report/spreads.h"

static void call_add(struct table *table, const struct report_request *request,
		     const struct imbalance *imbalance, const struct spread *spread)
{
	table_add_count(table, spread->sum);
	table_add_real(table, 100 * (double)spread->sum / (double)imbalance->total.sum);
	spread_cells_add(table, request, &imbalance->members, spread, false);
}

static struct err *calls_print(const struct report_request *request)
{
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED(imbalance_deinit) struct imbalance imbalance;
	imbalance_init(&imbalance, request->profile, request->query, SPREAD_BY_MPI_CALL);
	spread_note_gaps(request);
	report_note_misses(request, imbalance.rows.len);
	table.total = imbalance.total.sum;
	table_add_column(&table, grouping_title(GROUP_MPI_CALL), CELL_TEXT, USE_KEY);
	metric_column_add(&table, request->profile, request->query->metric, "", USE_WITH_SHARE);
	table_add_column(&table, "Share (%)", CELL_REAL, USE_DATA_ONLY);
	spread_columns_add(&table, request, &imbalance.members, false);
	for (size_t i = 0; i < imbalance.rows.len; i++) {
		label_cell_add(&table, request->profile, GROUP_MPI_CALL,
			       imbalance.rows.at[i].subject);
		call_add(&table, request, &imbalance, &imbalance.rows.at[i]);
	}
	TRY(table_arrange(&table, &request->arrangement, request->limit));
	table_add_name(&table, "Total in MPI");
	call_add(&table, request, &imbalance, &imbalance.in_mpi);
	if (imbalance.unsampled.sum) {
		table_add_name(&table, "Total not sampled");
		call_add(&table, request, &imbalance, &imbalance.unsampled);
	}
	table_print(&table, &request->output);
	if (imbalance.unsampled.sum && request->output.format == FORMAT_TEXT &&
	    !table.lists_columns)
		fputs("\nTime that was not sampled may be in MPI or outside it.\n",
		      request->output.file);
	return NULL;
}

struct part {
	size_t row;
	uint64_t in_mpi, unsampled;
	struct subject greatest; // of its calls
};

static int part_compare(const void *left, const void *right)
{
	const struct part *a = left;
	const struct part *b = right;
	return a->in_mpi != b->in_mpi ? ORDER(b->in_mpi, a->in_mpi) : ORDER(a->row, b->row);
}

// One for each row, with most in MPI first. The caller frees them.
static struct part *parts_weigh(const struct report_request *request, const struct nodes *rows)
{
	struct query by_call = query_regrouped(request->query, GROUP_MPI_CALL, GROUPING_COUNT);
	struct part *parts = mem_zalloc(rows->len, sizeof(*parts));
	SCOPED_NODES struct nodes calls = { 0 };
	SCOPED(row_index_deinit) struct row_index index;
	query_list(request->profile, &by_call, &calls);
	VEC_FREE(&by_call.groups);
	row_index_init(&index, request->profile, request->query, rows, rows->len);
	for (size_t row = 0; row < rows->len; row++)
		parts[row].row = row;
	for (size_t i = 0; i < calls.len; i++) {
		const struct node *call = &calls.at[i];
		size_t row = row_index_find(&index, call->subject);
		if (row != SIZE_MAX && call->subject.call == MPI_CALL_UNSAMPLED)
			parts[row].unsampled += call->self.weight;
		if (row == SIZE_MAX || !mpi_call_is_in_mpi(call->subject.call))
			continue;
		parts[row].greatest = parts[row].in_mpi ? parts[row].greatest : call->subject;
		parts[row].in_mpi += call->self.weight;
	}
	qsort(parts, rows->len, sizeof(*parts), part_compare);
	return parts;
}

static struct err *groups_print(const struct report_request *request)
{
	const struct profile *profile = request->profile;
	const struct query *query = request->query;
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED_NODES struct nodes rows = { 0 };
	query_list(profile, query, &rows);
	report_note_misses(request, rows.len);
	SCOPED_FREE struct part *parts = parts_weigh(request, &rows);
	list_columns_add(&table, query);
	metric_column_add(&table, profile, query->metric, "", USE_ALWAYS);
	metric_column_add(&table, profile, query->metric, ":MPI", USE_ALWAYS);
	VEC_LAST(&table.columns).heading = "In MPI";
	table_add_column(&table, "MPI Share (%)", CELL_REAL, USE_ALWAYS);
	metric_column_add(&table, profile, query->metric, ":Not Sampled", USE_IF_FILLED);
	VEC_LAST(&table.columns).heading = "Not Sampled";
	table_add_column(&table, "Greatest Call", CELL_TEXT, USE_ALWAYS);
	detail_columns_add(&table, profile, query);
	for (const struct part *part = parts; part < parts + rows.len; part++) {
		const struct node *row = &rows.at[part->row];
		list_cells_add(&table, profile, query, row->subject);
		table_add_count(&table, row->self.weight);
		table_add_count(&table, part->in_mpi);
		table_add_real(&table, 100 * (double)part->in_mpi / (double)row->self.weight);
		table_add_count(&table, part->unsampled);
		if (part->in_mpi)
			label_cell_add(&table, profile, GROUP_MPI_CALL, part->greatest);
		else
			table_add_name(&table, "");
		detail_cells_add(&table, profile, query, row->subject);
	}
	return report_print(request, &table);
}

static struct err *print(const struct report_request *request)
{
	const struct query *query = request->query;
	if (!profile_has_mpi(request->profile))
		return err_new(
			ERR_FAILED,
			"no sample of %s is in MPI; for an MPI program, collect with 'mpirun "
			"sonde collect hpc-performance -- PROGRAM'",
			request->result->dir);
	bool by_call = query->groups.len == query_groups_by(query, GROUP_MPI_CALL);
	return by_call ? calls_print(request) : groups_print(request);
}

const struct report report_mpi = { "mpi", "time in MPI by call, or by what -group-by names",
				   print };
