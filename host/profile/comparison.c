#include "host/profile/comparison.h"

#include <math.h>

#include "host/profile/row_index.h"
#include "sonde/clock.h"
#include "sonde/digest.h"

// Page faults, interrupts and the scheduler move this much of a run among small functions, so a
// change that is surely no greater is not called one.
#define LEAST_SHARE 0.01
// In the kernel, what else the machine is doing adds to that.
#define KERNEL_LEAST_SHARE 0.05
// Time that is counted and not sampled is as coarse as the scheduler's tick.
#define TICK_NS (10 * NS_PER_MS)
// A wait is measured, not sampled; only when its thread gets a CPU again is up to chance.
#define WAKE_UP_NS (4 * NS_PER_MS)

// A timer is no random sampler: it errs only at the ends of each stretch that a thread spends in
// one function. So a sample that continues a stretch adds no variance, and one after a gap, which
// is mostly preemption, adds little. Where calls are short, this gives the binomial variance.
struct doubt entry_doubt(const struct profile *profile, const struct entry *entry,
			 uint64_t previous_us)
{
	const Pb__Profile *in = profile->table;
	double weight = (double)entry->weight;
	if (entry->metric != METRIC_CPU) {
		double step =
			metric_lasts(profile, entry->metric) ? fmin(weight, WAKE_UP_NS) : weight;
		return (struct doubt){ step * step, step * step };
	}
	if (entry->subject.cpu == CPU_UNKNOWN &&
	    in->function_kind[in->location_function[entry->subject.location]] == FUNCTION_UNSAMPLED)
		return (struct doubt){ weight * TICK_NS, weight * TICK_NS };
	double gap_ns = (double)(entry->time_us - previous_us) * NS_PER_US;
	double share = gap_ns > 16 * weight ? 1 : gap_ns > 1.5 * weight ? 1.0 / 3 : 0;
	return (struct doubt){ weight * weight, weight * weight * share };
}

// `sums` has one for each row of the comparison, and then the total.
static void run_weigh(const struct pairing *side, const struct nodes *rows, const size_t *matches,
		      struct estimate *sums, size_t count)
{
	SCOPED_FREE struct trail *trails =
		mem_zalloc(side->profile->table->n_thread_pid, sizeof(*trails));
	SCOPED(row_index_deinit) struct row_index index;
	SCOPED_SCAN struct scan scan;
	row_index_init(&index, side->profile, side->query, rows, rows->len);
	scan_init(&scan, side->profile, side->query);
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		size_t found = row_index_find(&index, entry->subject);
		if (found == SIZE_MAX || !entry->weight)
			continue;
		size_t row = matches[found];
		struct trail *trail = &trails[entry->subject.thread];
		struct doubt doubt = entry_doubt(side->profile, entry, trail->time_us);
		sums[row].value += (double)entry->weight;
		sums[row].variance += trail->place == row + 1 ? doubt.continued : doubt.fresh;
		sums[count].value += (double)entry->weight;
		sums[count].variance += trail->place ? doubt.continued : doubt.fresh;
		*trail = (struct trail){ row + 1, entry->time_us };
	}
}

static size_t row_match(struct comparison *comparison, struct map *index,
			const struct pairing *side, struct subject subject)
{
	const Pb__Profile *in = side->profile->table;
	SCOPED_BUF struct buf key = { 0 };
	for (size_t i = 0; i < side->query->groups.len; i++) {
		pairing_label(side, side->query->groups.at[i], subject, &key);
		buf_put(&key, "", 1);
	}
	XXH128_hash_t hash = XXH3_128bits(key.at, key.len);
	struct map_slot *slot = map_claim(index, hash.high64, hash.low64);
	uint32_t module = in->function_module[in->location_function[subject.location]];
	struct compared row = { .module = profile_text(side->profile, in->module_name[module]) };
	if (slot->value) {
		struct compared *known = &comparison->rows.at[slot->value - 1];
		if (!str_eq(known->module, row.module) &&
		    str_vec_has(&known->labels, UNNAMED_LABEL))
			known->module = "";
		return slot->value - 1;
	}
	for (size_t at = 0; at < key.len; at += strlen((char *)key.at + at) + 1)
		str_vec_add(&row.labels, (char *)key.at + at);
	slot->value = 1 + VEC_PUSH(&comparison->rows, row);
	return slot->value - 1;
}

void compared_judge(struct compared *row, const struct comparison *comparison)
{
	const struct estimate *totals = comparison->total.sides;
	struct estimate base = row->sides[SIDE_BASE];
	struct estimate now = row->sides[SIDE_NEW];
	double share =
		row->module && str_eq(row->module, "[kernel]") ? KERNEL_LEAST_SHARE : LEAST_SHARE;
	double least = share * fmax(totals[SIDE_BASE].value, totals[SIDE_NEW].value);
	row->ratio = interval_of_ratio(base, now, comparison->tolerance);
	// The least that it can have changed, as a part of the greater side.
	double rise = row->ratio.low > 1 ? now.value * (1 - 1 / row->ratio.low) : 0;
	double fall = row->ratio.high < 1 ? base.value * (1 - row->ratio.high) : 0;
	row->change = rise > least ? CHANGE_MORE : fall > least ? CHANGE_LESS : CHANGE_UNSURE;
	if (comparison->mismatch)
		row->change = CHANGE_UNSURE;
}

static int row_compare(const void *left, const void *right)
{
	const struct compared *a = left;
	const struct compared *b = right;
	int order = ORDER(b->change != CHANGE_UNSURE, a->change != CHANGE_UNSURE);
	order = order ? order : ORDER(fabs(compared_growth(b)), fabs(compared_growth(a)));
	order = order ? order : ORDER(b->sides[SIDE_NEW].value, a->sides[SIDE_NEW].value);
	for (size_t i = 0; !order && i < a->labels.len; i++)
		order = strcmp(a->labels.at[i], b->labels.at[i]);
	return order;
}

static void run_add(struct comparison *comparison, struct map *index, enum side side, size_t run)
{
	const struct pairing *pairing = &comparison->runs[side].at[run];
	SCOPED_NODES struct nodes rows = { 0 };
	query_list(pairing->profile, pairing->query, &rows);
	SCOPED_FREE size_t *matches = mem_zalloc(rows.len, sizeof(*matches));
	for (size_t i = 0; i < rows.len; i++)
		matches[i] = row_match(comparison, index, pairing, rows.at[i].subject);
	size_t count = comparison->rows.len;
	SCOPED_FREE struct estimate *sums = mem_zalloc(count + 1, sizeof(*sums));
	run_weigh(pairing, &rows, matches, sums, count);
	for (size_t i = 0; i <= count; i++) {
		struct compared *row = i < count ? &comparison->rows.at[i] : &comparison->total;
		estimate_add(&row->sides[side], comparison->runs[side].len, sums[i].value,
			     sums[i].variance);
	}
}

void comparison_add(struct comparison *comparison, enum side side, const struct profile *profile,
		    const struct query *query, const struct profile *other)
{
	struct pairing pairing;
	pairing_init(&pairing, profile, query, other);
	VEC_PUSH(&comparison->runs[side], pairing);
}

static int real_compare(const void *left, const void *right)
{
	return ORDER(*(const double *)left, *(const double *)right);
}

// A row too small ever to be called changed takes none of the confidence.
static struct tolerance rows_tolerance(const struct comparison *comparison, double drift)
{
	double whole = fmax(comparison->total.sides[SIDE_BASE].value,
			    comparison->total.sides[SIDE_NEW].value);
	VEC(double) scatters = { 0 };
	VEC_EACH(row, &comparison->rows) {
		const struct estimate *sides = row->sides;
		if (fmax(sides[SIDE_BASE].value, sides[SIDE_NEW].value) > LEAST_SHARE * whole)
			VEC_PUSH(&scatters, scatter_of_ratio(sides[SIDE_BASE], sides[SIDE_NEW]));
	}
	VEC_SORT(&scatters, real_compare);
	struct tolerance tolerance = tolerance_for(1 + scatters.len, drift);
	tolerance.scatter = scatters.len ? scatters.at[(scatters.len - 1) * 3 / 4] : 0;
	VEC_FREE(&scatters);
	return tolerance;
}

void comparison_settle(struct comparison *comparison, double drift)
{
	SCOPED(map_deinit) struct map index = { 0 };
	for (enum side side = SIDE_COUNT; side--;)
		for (size_t run = 0; run < comparison->runs[side].len; run++)
			run_add(comparison, &index, side, run);
	// The total averages the rows' scatter out, so only its own counts for it.
	struct tolerance tolerance = rows_tolerance(comparison, drift);
	comparison->tolerance = (struct tolerance){ tolerance.z, drift, 0 };
	compared_judge(&comparison->total, comparison);
	comparison->tolerance = tolerance;
	for (size_t i = 0; i < comparison->rows.len; i++)
		compared_judge(&comparison->rows.at[i], comparison);
	VEC_SORT(&comparison->rows, row_compare);
}

void comparison_deinit(struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->rows.len; i++)
		str_vec_deinit(&comparison->rows.at[i].labels);
	VEC_FREE(&comparison->rows);
	free(comparison->mismatch);
	ARRAY_EACH(runs, comparison->runs) {
		for (size_t i = 0; i < runs->len; i++)
			pairing_deinit(&runs->at[i]);
		VEC_FREE(runs);
	}
}
