#include "host/profile/imbalance.h"

#include <math.h>

#include "host/base/sort.h"
#include "host/profile/bundles.h"
#include "host/profile/mpi_calls.h"
#include "host/profile/row_index.h"

// An outlier lies further from the median than all of these. The page's script has the same rule.
#define OUTLIER_DEVIATIONS 5 // of the members
#define OUTLIER_SAMPLING_DEVIATIONS 3
#define OUTLIER_SHARE_OF_MEDIAN 0.1
#define OUTLIER_SHARE_OF_TOTAL 0.01 // of an average member's
// Makes the median distance from the median a standard deviation.
#define MEDIAN_DISTANCE_SCALE 1.4826

// What one member has of one row.
struct cell {
	uint64_t key; // the row, and then the member
	uint64_t weight, count;
};

VEC_DECLARE(cells, struct cell);

struct judge {
	size_t members;
	bool is_sampled;
	double least; // distance of an outlier
};

static uint32_t cell_member(const struct cell *cell)
{
	return (uint32_t)cell->key;
}

// Of `count` values and `copies` of one more. It sorts the values.
static double median_of(uint64_t *values, size_t count, uint64_t other, size_t copies)
{
	sort_by_key(values, count, sizeof(*values));
	size_t below = 0;
	while (below < count && values[below] < other)
		below++;
	double sum = 0;
	for (size_t half = 0; half < 2; half++) {
		size_t at = (count + copies - 1 + half) / 2;
		sum += (double)(at < below	      ? values[at]
				: at < below + copies ? other
						      : values[at - copies]);
	}
	return sum / 2;
}

static bool is_outlier(double value, double median, double bar, double quantum)
{
	double distance = fabs(value - median);
	return distance > bar &&
	       distance > OUTLIER_SAMPLING_DEVIATIONS * sqrt((value + median) / 2 * quantum);
}

// Members without a cell can be outliers only where most have one, so the cells bound the work.
static void outliers_find(struct spread *spread, const struct judge *judge,
			  const struct cell *cells, size_t count)
{
	SCOPED_FREE uint64_t *values = mem_zalloc(count, sizeof(*values));
	uint64_t samples = 0;
	for (size_t i = 0; i < count; i++) {
		values[i] = cells[i].weight;
		samples += cells[i].count;
	}
	double median = median_of(values, count, 0, judge->members - count);
	for (size_t i = 0; i < count; i++)
		values[i] = (uint64_t)fabs((double)values[i] - median);
	double deviation = MEDIAN_DISTANCE_SCALE *
			   median_of(values, count, (uint64_t)median, judge->members - count);
	double bar = fmax(fmax(OUTLIER_DEVIATIONS * deviation, OUTLIER_SHARE_OF_MEDIAN * median),
			  judge->least);
	double quantum = judge->is_sampled ? (double)spread->sum / (double)samples : 0;
	bool has_absent = is_outlier(0, median, bar, quantum);
	for (size_t i = 0, next = 0; i <= count; i++) {
		size_t member = i < count ? cell_member(&cells[i]) : judge->members;
		for (; has_absent && next < member; next++)
			VEC_PUSH(&spread->outliers, (uint32_t)next);
		next = member + 1;
		if (i < count && is_outlier((double)cells[i].weight, median, bar, quantum))
			VEC_PUSH(&spread->outliers, (uint32_t)member);
	}
}

// The cells are in the order of their members, and none is empty.
static void spread_measure(struct spread *spread, const struct judge *judge,
			   const struct cell *cells, size_t count)
{
	spread->min = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		spread->sum += cells[i].weight;
		spread->highest =
			cells[i].weight > spread->max ? cell_member(&cells[i]) : spread->highest;
		spread->lowest =
			cells[i].weight < spread->min ? cell_member(&cells[i]) : spread->lowest;
		spread->max = MAX(spread->max, cells[i].weight);
		spread->min = MIN(spread->min, cells[i].weight);
	}
	if (count < judge->members) {
		spread->min = spread->lowest = 0;
		while (spread->lowest < count &&
		       cell_member(&cells[spread->lowest]) == spread->lowest)
			spread->lowest++;
	}
	spread_find_mean(spread, judge->members);
	if ((double)(spread->max - spread->min) > judge->least)
		outliers_find(spread, judge, cells, count);
}

// Rows that come before those of the query.
enum {
	ROW_TOTAL,
	ROW_IN_MPI,
	ROW_OUTSIDE_MPI,
	ROW_UNSAMPLED,
	ROW_FIRST,
};

static struct spread *spread_of(struct imbalance *imbalance, size_t row)
{
	struct spread *fixed[] = { &imbalance->total, &imbalance->in_mpi, &imbalance->outside_mpi,
				   &imbalance->unsampled };
	return row < ROW_FIRST ? fixed[row] : &imbalance->rows.at[row - ROW_FIRST];
}

struct query imbalance_row_query(const struct query *query)
{
	struct query view = query_regrouped(query, GROUPING_COUNT, GROUPING_COUNT);
	for (size_t i = 0; i < query->groups.len; i++)
		if (!grouping_is_of_stream(query->groups.at[i]))
			VEC_PUSH(&view.groups, query->groups.at[i]);
	if (!view.groups.len)
		VEC_PUSH(&view.groups, GROUP_FUNCTION);
	view.breadth = WEIGH_METRIC;
	return view;
}

static void bundles_of(struct bundles *bundles, const struct profile *profile,
		       const struct query *query, enum spread_rows rows)
{
	struct query view = imbalance_row_query(query);
	view.groups.len = rows == SPREAD_BY_MPI_CALL ? 0 : view.groups.len;
	VEC_PUSH(&view.groups, GROUP_HOST);
	VEC_PUSH(&view.groups, GROUP_RANK);
	if (rows != SPREAD_BY_GROUPS)
		VEC_PUSH(&view.groups, GROUP_MPI_CALL);
	bundles_gather(bundles, profile, &view, false);
	VEC_FREE(&view.groups);
}

// The cells begin with those of the fixed rows, for each member.
static void totals_add(struct cell *cells, size_t members, uint32_t member,
		       const struct bundle *bundle)
{
	uint32_t call = bundle->subject.call;
	size_t rows[] = { ROW_TOTAL, mpi_call_is_in_mpi(call) ? ROW_IN_MPI
				     : call == MPI_CALL_NONE  ? ROW_OUTSIDE_MPI
							      : ROW_UNSAMPLED };
	ARRAY_EACH(row, rows) {
		struct cell *cell = &cells[*row * members + member];
		cell->key = (uint64_t)*row << 32 | member;
		cell->weight += bundle->weight;
		cell->count += bundle->count;
	}
}

static void cells_gather(struct cells *cells, struct imbalance *imbalance,
			 const struct profile *profile, const struct query *query,
			 enum spread_rows rows)
{
	size_t members = imbalance->members.streams.len;
	struct query view = imbalance_row_query(query);
	bool by_function = view.groups.len == 1 && query_groups_by(&view, GROUP_FUNCTION);
	bool folds = rows == SPREAD_BY_MPI_CALL || (rows == SPREAD_BY_WORK && by_function);
	SCOPED(map_deinit) struct map numbers = { 0 };
	struct bundles bundles;
	bundles_of(&bundles, profile, query, rows);
	cells->len = ROW_FIRST * members;
	cells->cap = cells->len + bundles.len;
	cells->at = mem_zalloc(cells->cap, sizeof(*cells->at));
	for (size_t i = 0; i < bundles.len; i++) {
		const struct bundle *bundle = &bundles.at[i];
		struct subject subject = bundle->subject;
		uint32_t member = imbalance->members.of_stream[subject_stream(profile, subject)];
		if (member == MEMBER_NONE || !bundle->weight)
			continue;
		totals_add(cells->at, members, member, bundle);
		bool is_call = folds && mpi_call_is_in_mpi(subject.call);
		if (rows == SPREAD_BY_MPI_CALL && !is_call)
			continue;
		// The key of a function has no second part.
		struct row_key key = is_call ? (struct row_key){ subject.call, 1 }
					     : row_key_of(profile, &view, subject);
		struct map_slot *slot = map_claim(&numbers, key.first, key.second);
		if (!slot->value)
			slot->value = ROW_FIRST + VEC_PUSH(&imbalance->rows, { subject, is_call });
		VEC_PUSH(cells, { slot->value << 32 | member, bundle->weight, bundle->count });
	}
	VEC_FREE(&bundles);
	VEC_FREE(&view.groups);
}

// Leaves one cell for each key that has any weight, in order.
static void cells_join(struct cells *cells)
{
	size_t kept = 0;
	VEC_SORT_BY_KEY(cells);
	for (size_t i = 0; i < cells->len; i++) {
		struct cell cell = cells->at[i];
		if (kept && cells->at[kept - 1].key == cell.key) {
			cells->at[kept - 1].weight += cell.weight;
			cells->at[kept - 1].count += cell.count;
		} else if (cell.weight) {
			cells->at[kept++] = cell;
		}
	}
	cells->len = kept;
}

static int sum_compare(const void *left, const void *right)
{
	const struct spread *a = left;
	const struct spread *b = right;
	return a->sum != b->sum ? ORDER(b->sum, a->sum)
				: ORDER(a->subject.location, b->subject.location);
}

static int excess_compare(const void *a, const void *b)
{
	int order = ORDER(spread_excess(b), spread_excess(a));
	return order ? order : sum_compare(a, b);
}

void imbalance_init(struct imbalance *imbalance, const struct profile *profile,
		    const struct query *query, enum spread_rows rows)
{
	struct cells cells = { 0 };
	*imbalance = (struct imbalance){ 0 };
	members_init(&imbalance->members, profile, query);
	struct judge judge = { imbalance->members.streams.len,
			       !metric_lasts(profile, query->metric) };
	if (!judge.members)
		return;
	cells_gather(&cells, imbalance, profile, query, rows);
	for (size_t i = 0; i < judge.members; i++)
		judge.least +=
			OUTLIER_SHARE_OF_TOTAL * (double)cells.at[i].weight / (double)judge.members;
	cells_join(&cells);
	for (size_t first = 0, end = 0; first < cells.len; first = end) {
		size_t row = cells.at[first].key >> 32;
		while (end < cells.len && cells.at[end].key >> 32 == row)
			end++;
		spread_measure(spread_of(imbalance, row), &judge, &cells.at[first], end - first);
	}
	VEC_FREE(&cells);
	VEC_SORT(&imbalance->rows, rows == SPREAD_BY_MPI_CALL ? sum_compare : excess_compare);
}

void imbalance_deinit(struct imbalance *imbalance)
{
	for (size_t row = 0; row < ROW_FIRST + imbalance->rows.len; row++)
		VEC_FREE(&spread_of(imbalance, row)->outliers);
	VEC_FREE(&imbalance->rows);
	members_deinit(&imbalance->members);
}
