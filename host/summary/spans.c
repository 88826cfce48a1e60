#include "host/summary/spans.h"

#include "host/base/sort.h"
#include "sonde/clock.h"

void spans_deinit(struct spans *spans)
{
	VEC_FREE(spans);
}

void spans_add(struct spans *spans, struct span span)
{
	struct span *last = spans->len ? &VEC_LAST(spans) : NULL;
	if (last && last->from_ns == span.from_ns && last->to_ns == span.to_ns) {
		last->value += span.value;
		return;
	}
	if (span.to_ns <= span.from_ns || (last && span.from_ns < last->to_ns))
		return;
	// The last one is complete only now, and may just go on from the one before.
	if (spans->len > 1 && last[-1].to_ns == last->from_ns && last[-1].value == last->value) {
		last[-1].to_ns = last->to_ns;
		spans->len--;
	}
	VEC_PUSH(spans, span);
}

void spans_unite(struct spans *spans)
{
	size_t kept = 0;
	if (spans->len)
		VEC_SORT_BY_KEY(spans);
	for (size_t i = 0; i < spans->len; i++) {
		struct span span = spans->at[i];
		if (kept && span.from_ns <= spans->at[kept - 1].to_ns)
			spans->at[kept - 1].to_ns = MAX(spans->at[kept - 1].to_ns, span.to_ns);
		else if (span.to_ns > span.from_ns)
			spans->at[kept++] = span;
	}
	spans->len = kept;
}

void spans_spread(struct spans *spans, double most)
{
	struct spans backwards = { 0 };
	double excess_ns = 0;
	for (size_t i = spans->len; i--;) {
		struct span span = spans->at[i];
		double length_ns = (double)(span.to_ns - span.from_ns);
		double busy_ns = span.value * length_ns + excess_ns;
		excess_ns = MAX(busy_ns - most * length_ns, 0);
		span.value = MIN(busy_ns / length_ns, most);
		VEC_PUSH(&backwards, span);
		uint64_t gap_ns = span.from_ns - (i ? spans->at[i - 1].to_ns : 0);
		uint64_t filled_ns =
			excess_ns / most < (double)gap_ns ? (uint64_t)(excess_ns / most) : gap_ns;
		if (filled_ns)
			VEC_PUSH(&backwards, { span.from_ns - filled_ns, span.from_ns, most });
		excess_ns = filled_ns < gap_ns ? 0 : excess_ns - most * (double)filled_ns;
	}
	spans->len = 0;
	while (backwards.len)
		spans_add(spans, backwards.at[--backwards.len]);
	spans_deinit(&backwards);
}

struct exposure spans_expose(const struct spans *spans, const struct spans *mask)
{
	struct exposure exposure = { 0 };
	for (size_t i = 0, j = 0; i < spans->len && j < mask->len;) {
		const struct span *span = &spans->at[i];
		uint64_t from_ns = MAX(span->from_ns, mask->at[j].from_ns);
		uint64_t to_ns = MIN(span->to_ns, mask->at[j].to_ns);
		if (from_ns < to_ns) {
			exposure.seconds += ns_to_s(to_ns - from_ns);
			exposure.integral += ns_to_s(to_ns - from_ns) * span->value;
			exposure.peak = MAX(exposure.peak, span->value);
		}
		if (span->to_ns == to_ns)
			i++;
		else
			j++;
	}
	return exposure;
}

double spans_value_at(const struct spans *spans, uint64_t time_ns)
{
	size_t begun = VEC_COUNT_UP_TO(spans, from_ns, time_ns);
	return begun && time_ns < spans->at[begun - 1].to_ns ? spans->at[begun - 1].value : 0;
}

bool spans_walk_next(struct spans_walk *walk)
{
	while (walk->places.len < walk->all.len) {
		VEC_PUSH(&walk->places, 0);
		VEC_PUSH(&walk->values, 0);
	}
	walk->from_ns = walk->to_ns;
	walk->to_ns = UINT64_MAX;
	for (size_t i = 0; i < walk->all.len; i++) {
		const struct spans *spans = walk->all.at[i];
		uint64_t *place = &walk->places.at[i];
		while (*place < spans->len && spans->at[*place].to_ns <= walk->from_ns)
			++*place;
		walk->values.at[i] = 0;
		if (*place == spans->len)
			continue;
		const struct span *span = &spans->at[*place];
		bool within = span->from_ns <= walk->from_ns;
		walk->values.at[i] = within ? span->value : 0;
		walk->to_ns = MIN(walk->to_ns, within ? span->to_ns : span->from_ns);
	}
	return walk->to_ns != UINT64_MAX;
}

void spans_walk_deinit(struct spans_walk *walk)
{
	VEC_FREE(&walk->all);
	VEC_FREE(&walk->places);
	VEC_FREE(&walk->values);
}
