// Each function's least, mean and greatest time over the ranks or the hosts, least even first.
#include "host/profile/mpi_calls.h"
#include "host/report/list.h"
#include "host/report/spreads.h"

#define TEXT_ROWS 25

struct listing {
	const struct report_request *request;
	struct query rows;
	struct imbalance imbalance;
	struct table table;
};

static void listing_deinit(struct listing *listing)
{
	VEC_FREE(&listing->rows.groups);
	imbalance_deinit(&listing->imbalance);
	table_deinit(&listing->table);
}

static void figures_add(struct listing *listing, const struct spread *spread)
{
	table_add_count(&listing->table, spread_excess(spread));
	spread_cells_add(&listing->table, listing->request, &listing->imbalance.members, spread,
			 false);
	table_add_count(&listing->table, spread->sum);
}

// A row that stands for several of the list's own.
static void sum_add(struct listing *listing, const char *name, const struct spread *spread)
{
	struct table *table = &listing->table;
	table_add_text(table, "%s", name);
	for (size_t i = 1; i < listing->rows.groups.len; i++)
		table_add_name(table, "");
	figures_add(listing, spread);
	table_end_row(table);
}

static void row_add(struct listing *listing, const struct spread *spread)
{
	const struct profile *profile = listing->request->profile;
	if (spread->is_call) {
		SCOPED_BUF struct buf name = { 0 };
		mpi_call_label(profile, spread->subject.call, &name);
		sum_add(listing, buf_text(&name), spread);
		return;
	}
	list_cells_add(&listing->table, profile, &listing->rows, spread->subject);
	figures_add(listing, spread);
	detail_cells_add(&listing->table, profile, &listing->rows, spread->subject);
}

static void columns_add(struct listing *listing)
{
	const struct report_request *request = listing->request;
	struct table *table = &listing->table;
	list_columns_add(table, &listing->rows);
	metric_column_add(table, request->profile, request->query->metric, ":Imbalance",
			  USE_ALWAYS);
	VEC_LAST(&table->columns).heading = "Imbalance";
	spread_columns_add(table, request, &listing->imbalance.members, false);
	metric_column_add(table, request->profile, request->query->metric, "", USE_DATA_ONLY);
	detail_columns_add(table, request->profile, &listing->rows);
}

static struct err *members_check(const struct report_request *request,
				 const struct members *members)
{
	const char *kind = grouping_name(members->grouping);
	if (members->streams.len > 1)
		return NULL;
	if (query_filters_by(request->query, GROUP_RANK) ||
	    query_filters_by(request->query, GROUP_HOST))
		return err_new(ERR_FAILED,
			       "the filters leave %zu %s%s to compare; 'sonde report hotspots "
			       "-group-by %s' lists them all",
			       members->streams.len, kind, members->streams.len ? "" : "s", kind);
	return err_new(
		ERR_FAILED,
		"%s has the program's data from %s %s, so there is nothing to compare; collect "
		"under mpirun or srun, or with -t a,b, or see 'sonde report hotspots -group-by "
		"thread'",
		request->result->dir, members->streams.len ? "only one" : "no", kind);
}

static struct err *print(const struct report_request *request)
{
	SCOPED(listing_deinit)
	struct listing listing = { request, imbalance_row_query(request->query) };
	const struct imbalance *imbalance = &listing.imbalance;
	bool is_text = request->output.format == FORMAT_TEXT;
	imbalance_init(&listing.imbalance, request->profile, request->query, SPREAD_BY_WORK);
	TRY(members_check(request, &imbalance->members));
	spread_note_gaps(request);
	report_note_misses(request, imbalance->rows.len);
	columns_add(&listing);
	for (size_t i = 0; i < imbalance->rows.len; i++)
		row_add(&listing, &imbalance->rows.at[i]);
	size_t limit = request->limit || !is_text ? request->limit : TEXT_ROWS;
	TRY(table_arrange(&listing.table, &request->arrangement, limit));
	if (!request->limit && limit && limit < imbalance->rows.len)
		console_note(request->console, "these are %zu of %zu rows; -limit shows more",
			     limit, imbalance->rows.len);
	if (imbalance->in_mpi.sum || imbalance->unsampled.sum) {
		sum_add(&listing, "Total outside MPI", &imbalance->outside_mpi);
		sum_add(&listing, "Total in MPI", &imbalance->in_mpi);
	}
	if (imbalance->unsampled.sum)
		sum_add(&listing, "Total not sampled", &imbalance->unsampled);
	sum_add(&listing, "Total", &imbalance->total);
	table_print(&listing.table, &request->output);
	if (is_text && !listing.table.lists_columns)
		fprintf(request->output.file,
			"\n%s of each of %zu %ss. Imbalance is Max less Mean.\n",
			metric_is_time(request->profile, request->query->metric) ? "Time"
										 : "Events",
			imbalance->members.streams.len, grouping_name(imbalance->members.grouping));
	return NULL;
}

const struct report report_imbalance = {
	"imbalance", "each function's minimum, mean and maximum over ranks or hosts", print
};
