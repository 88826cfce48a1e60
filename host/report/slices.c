#include "host/report/slices.h"

#include <math.h>

#include "host/profile/members.h"
#include "host/profile/row_index.h"
#include "host/profile/scan.h"
#include "sonde/clock.h"

void slices_init(struct slices *slices, const struct profile *profile, const struct query *query,
		 size_t lanes_max)
{
	*slices = (struct slices){ .end_ns = seconds_get_ns(profile->summary, "elapsed_s") };
	if (query->ranges.len) {
		slices->begin_ns = query->ranges.at[0].begin_ns;
		slices->end_ns = MIN(slices->end_ns, VEC_LAST(&query->ranges).end_ns);
	}
	slices->end_ns = MAX(slices->end_ns, slices->begin_ns + NS_PER_US);
	query_list(profile, query, &slices->rows);
	slices->lanes = MIN(slices->rows.len, lanes_max);
	slices->metrics = 1 + slices->rows.events.len;
}

struct lane_order {
	const struct profile *profile;
	enum grouping grouping;
};

static int lane_compare(const void *left, const void *right, void *context)
{
	const struct lane_order *order = context;
	const struct node *a = left;
	const struct node *b = right;
	int by_label = stream_order(order->profile, order->grouping,
				    subject_stream(order->profile, a->subject),
				    subject_stream(order->profile, b->subject));
	return by_label ? by_label : ORDER(b->self.weight, a->self.weight);
}

void slices_sort_by_label(struct slices *slices, const struct profile *profile,
			  enum grouping grouping)
{
	qsort_r(slices->rows.at, slices->lanes, sizeof(*slices->rows.at), lane_compare,
		&(struct lane_order){ profile, grouping });
}

void slices_deinit(struct slices *slices)
{
	nodes_deinit(&slices->rows);
	free(slices->weights);
}

static uint64_t round_step(uint64_t least_ns)
{
	static const uint64_t tenths[] = { 10, 15, 20, 25, 30, 40, 50, 60, 80 };
	for (uint64_t unit = NS_PER_US / 10;; unit *= 10)
		ARRAY_EACH(step, tenths)
			if (*step * unit >= least_ns)
				return *step * unit;
}

static uint64_t overlap_ns(const struct slices *slices, size_t slice, uint64_t from, uint64_t to)
{
	from = slice ? MAX(from, slices_edge_ns(slices, slice)) : from;
	to = slice + 1 < slices->count ? MIN(to, slices_edge_ns(slices, slice + 1)) : to;
	return to - MIN(from, to);
}

static void entry_add(struct slices *slices, size_t lane, size_t column, const struct entry *entry,
		      bool lasts)
{
	uint64_t from = entry->time_us * NS_PER_US;
	size_t first = slices_at(slices, from);
	size_t last = lasts ? slices_at(slices, from + entry->weight) : first;
	for (size_t slice = first; slice <= last; slice++) {
		uint64_t weight = first == last
					  ? entry->weight
					  : overlap_ns(slices, slice, from, from + entry->weight);
		slices_of(slices, slices->lanes, column)[slice] += weight;
		if (lane != SIZE_MAX)
			slices_of(slices, lane, column)[slice] += weight;
	}
}

void slices_fill(struct slices *slices, const struct profile *profile, const struct query *query,
		 size_t count_max)
{
	uint64_t span_ns = slices->end_ns - slices->begin_ns;
	uint64_t interval_ns = seconds_get_ns(profile->summary, "sampling_interval_s");
	slices->step_ns = round_step(MAX((span_ns + count_max - 1) / count_max, interval_ns));
	slices->count = (span_ns + slices->step_ns - 1) / slices->step_ns;
	slices->weights = mem_zalloc((slices->lanes + 1) * slices->metrics * slices->count,
				     sizeof(*slices->weights));
	SCOPED_FREE struct {
		size_t column;
		bool lasts;
	} *metrics = mem_zalloc(metric_count(profile), sizeof(*metrics));
	for (size_t i = 0; i < slices->rows.events.len; i++) {
		metrics[slices->rows.events.at[i]].column = 1 + i;
		metrics[slices->rows.events.at[i]].lasts =
			metric_lasts(profile, slices->rows.events.at[i]);
	}
	SCOPED(row_index_deinit) struct row_index index;
	SCOPED_SCAN struct scan scan;
	row_index_init(&index, profile, query, &slices->rows, slices->lanes);
	scan_init(&scan, profile, query);
	for (const struct entry *entry; (entry = scan_next(&scan));)
		entry_add(slices, row_index_find(&index, entry->subject),
			  metrics[entry->metric].column, entry, metrics[entry->metric].lasts);
}

double *slices_of_series(const struct slices *slices, const struct profile *profile)
{
	const Pb__Profile *in = profile->table;
	size_t cells = in->n_series_name * slices->count;
	double *means = mem_zalloc(cells, sizeof(*means));
	SCOPED_FREE uint64_t *covered = mem_zalloc(cells, sizeof(*covered));
	SCOPED_FREE uint64_t *latest = mem_zalloc(in->n_series_name, sizeof(*latest));
	for (size_t series = 0; series < in->n_series_name; series++)
		latest[series] = in->stream_start_us[in->series_stream[series]] * NS_PER_US;
	for (size_t i = 0; i < in->n_point_series; i++) {
		uint32_t series = in->point_series[i];
		uint64_t from = MAX(latest[series], slices->begin_ns);
		latest[series] = in->point_time_us[i] * NS_PER_US;
		uint64_t to = MIN(latest[series], slices->end_ns);
		for (size_t slice = slices_at(slices, from); slice <= slices_at(slices, to);
		     slice++) {
			uint64_t ns = overlap_ns(slices, slice, from, to);
			means[series * slices->count + slice] += (double)ns * in->point_value[i];
			covered[series * slices->count + slice] += ns;
		}
	}
	for (size_t i = 0; i < cells; i++)
		means[i] = covered[i] ? means[i] / (double)covered[i] : NAN;
	return means;
}
