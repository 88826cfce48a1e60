#include "host/replay/wait_estimate.h"

#include <math.h>

#include "host/base/sort.h"
#include "sonde/digest.h"

// A stratum is cut into blocks of this many samples, so that an estimate stays near its time.
#define BLOCK_SAMPLES ((size_t)32)
#define STRATUM_MIN_SAMPLES 8
// Of the waits in a row that lack their locks, a pass can give only the first one its lock.
#define CHAIN_MAX_WAITS 8

// How many classes each doubling of a time is cut into. A look's chance depends on the wait's
// length. It may also depend on what came before: an agent that shares the thread's CPU has to put
// its look off until a run ends.
struct fineness {
	double length, length_with_run, previous_length;
	bool by_pool, by_place;
	bool by_previous_object; // programs take their locks in a set order, or keep to one
};

// One thing to estimate. Strata with too few samples are merged, by the next fineness.
struct stage {
	bool (*needs)(const struct wait *wait);
	bool (*is_sample)(const struct wait *wait);
	void (*copy)(struct wait *to, const struct wait *sample);
	bool by_stack, reuses_samples;
	bool is_followed;     // by a stage for the rest, so even its last strata need many samples
	bool needs_agreement; // each thread may have a lock of its own
	size_t len;
	struct fineness finenesses[7];
};

struct member {
	uint64_t stratum;
	uint32_t wait;
	bool is_sample;
};

struct estimator {
	struct wait *waits;
	VEC(struct member) members;
	const struct stage *stage;
	size_t min_samples; // of a stratum
	bool *is_spent;	    // a sample stands for one stratum only
	uint64_t *got_us;   // by each sample
};

static void block_deal(struct estimator *estimator, const struct member *members, size_t count)
{
	uint32_t samples[2 * BLOCK_SAMPLES];
	uint64_t sampled = 0;
	for (size_t i = 0; i < count; i++)
		if (members[i].is_sample)
			samples[sampled++] = members[i].wait;
	for (size_t i = 0, dealt = 0; sampled && i < count; i++) {
		if (members[i].is_sample)
			continue;
		struct wait *wait = &estimator->waits[members[i].wait];
		uint32_t sample = samples[(2 * dealt++ + 1) * sampled / (2 * (count - sampled))];
		estimator->got_us[sample] += wait->role == WAIT_MISSED ? wait_length_us(wait) : 0;
		estimator->stage->copy(wait, &estimator->waits[sample]);
	}
}

// Whether the samples are of several groups, and all have one object.
static bool groups_agree(const struct wait *waits, const struct member *members, size_t count)
{
	const struct wait *first = NULL;
	bool are_several = false;
	for (size_t i = 0; i < count; i++) {
		const struct wait *wait = &waits[members[i].wait];
		if (!members[i].is_sample)
			continue;
		first = first ? first : wait;
		if (wait->site.object != first->site.object)
			return false;
		are_several |= wait->group != first->group;
	}
	return are_several;
}

static void stratum_deal(struct estimator *estimator, const struct member *members, size_t count)
{
	size_t left = 0;
	for (size_t i = 0; i < count; i++)
		left += members[i].is_sample;
	if (left < estimator->min_samples ||
	    (estimator->stage->needs_agreement && !groups_agree(estimator->waits, members, count)))
		return;
	for (size_t i = 0; i < count; i++)
		estimator->is_spent[members[i].wait] = !estimator->stage->reuses_samples;
	for (size_t first = 0, end = 0; first < count; first = end) {
		size_t taken = 0;
		for (; end < count && (taken < BLOCK_SAMPLES || left < 2 * BLOCK_SAMPLES); end++)
			taken += members[end].is_sample;
		block_deal(estimator, members + first, end - first);
		left -= taken;
	}
}

static void members_deal(struct estimator *estimator)
{
	VEC_SORT_BY_KEY(&estimator->members);
	const struct member *members = estimator->members.at;
	for (size_t first = 0, end = 0; first < estimator->members.len; first = end) {
		while (end < estimator->members.len &&
		       members[end].stratum == members[first].stratum)
			end++;
		stratum_deal(estimator, members + first, end - first);
	}
	estimator->members.len = 0;
}

static bool is_missed(const struct wait *wait)
{
	return wait->role == WAIT_MISSED;
}

static bool is_sampled(const struct wait *wait)
{
	return wait->role == WAIT_SAMPLED;
}

// A wait that its look has lengthened would pass for a sample of longer ones.
static bool is_sampled_untouched(const struct wait *wait)
{
	return is_sampled(wait) && !wait->may_be_lengthened;
}

static void findings_copy(struct wait *to, const struct wait *sample)
{
	to->role = WAIT_ESTIMATED;
	to->cause = sample->cause;
	if (to->site.stack)
		return;
	to->site = sample->site;
	to->truncated = sample->truncated;
	to->lacks_object = sample->lacks_object;
	to->is_inferred = sample->site.stack != 0;
}

// A deep stack takes longer to copy, so more of its waits end meanwhile. If they counted as missed,
// the sample would favour shallow stacks.
static bool is_half_seen(const struct wait *wait)
{
	return wait->role == WAIT_MISSED && wait->place;
}

static bool is_wholly_seen(const struct wait *wait)
{
	return wait->role == WAIT_SAMPLED && wait->place;
}

static void look_complete(struct wait *to, const struct wait *sample)
{
	findings_copy(to, sample);
	to->role = WAIT_SAMPLED;
}

static bool lacks_object(const struct wait *wait)
{
	return wait->lacks_object;
}

// Any wake-up may be followed by a turn in the run queue, so each wait with the stack counts.
static bool has_object(const struct wait *wait)
{
	return wait->site.stack && !wait->lacks_object;
}

static bool shows_object(const struct wait *wait)
{
	return wait->site.stack && !wait->is_inferred;
}

static void object_copy(struct wait *to, const struct wait *sample)
{
	to->site.object = sample->site.object;
	to->lacks_object = false;
}

static const struct stage stages[] = {
	{ .needs = is_half_seen,
	  .is_sample = is_wholly_seen,
	  .copy = look_complete,
	  .reuses_samples = true,
	  .len = 2,
	  .finenesses = { { 1, .by_place = true }, { .by_place = true } } },
	{ .needs = is_missed,
	  .is_sample = is_sampled_untouched,
	  .copy = findings_copy,
	  .is_followed = true,
	  .len = 3,
	  .finenesses = { { 4, 2, 1 }, { 4, 2, 0 }, { 4, 0, 0 } } },
	{ .needs = is_missed,
	  .is_sample = is_sampled,
	  .copy = findings_copy,
	  .len = 7,
	  .finenesses = { { 4, 2, 1 },
			  { 4, 2, 0 },
			  { 4, 0, 0 },
			  { 4, 2, 1, true },
			  { 4, 2, 0, true },
			  { 4, 0, 0, true },
			  { 1, 0, 0, true } } },
	{ .needs = lacks_object,
	  .is_sample = has_object,
	  .copy = object_copy,
	  .by_stack = true,
	  .reuses_samples = true,
	  .len = 3,
	  .finenesses = { { .by_previous_object = true }, { 0, 0, 1 }, { 0, 0, 0 } } },
	{ .needs = lacks_object,
	  .is_sample = shows_object,
	  .copy = object_copy,
	  .by_stack = true,
	  .needs_agreement = true,
	  .len = 1,
	  .finenesses = { { .by_pool = true } } },
};

static uint64_t class_of(uint64_t us, double fineness)
{
	return fineness > 0 ? (uint64_t)(fineness * log2((double)us + 1)) : 0;
}

static uint64_t stratum_of(const struct wait *wait, bool by_stack, const struct fineness *fineness)
{
	uint32_t owner[] = { fineness->by_pool ? wait->pool : wait->group,
			     by_stack ? wait->site.stack : 0, fineness->by_place ? wait->place : 0,
			     fineness->by_previous_object ? wait[-1].site.object : 0 };
	uint64_t classes = class_of(wait_length_us(wait), fineness->length) << 16 |
			   class_of(wait_length_us(wait) + wait->run_us, fineness->length_with_run)
				   << 8 |
			   class_of(wait->previous_us, fineness->previous_length);
	return XXH3_64bits(owner, sizeof(owner)) ^ classes;
}

// Gives the number of waits that needed an estimate before.
static size_t pass_run(struct estimator *estimator, size_t count, const struct fineness *fineness)
{
	const struct stage *stage = estimator->stage;
	const struct wait *waits = estimator->waits;
	size_t needy = 0;
	for (size_t i = 0; i < count; i++)
		needy += stage->needs(&waits[i]);
	for (uint32_t i = 0; needy && i < count; i++) {
		bool is_sample = stage->is_sample(&waits[i]);
		if (estimator->is_spent[i] || !(is_sample || stage->needs(&waits[i])) ||
		    (fineness->by_previous_object && (!i || waits[i - 1].lacks_object)))
			continue;
		uint64_t stratum = stratum_of(&waits[i], stage->by_stack, fineness);
		VEC_PUSH(&estimator->members, { stratum, i, is_sample });
	}
	members_deal(estimator);
	return needy;
}

static void stage_run(struct estimator *estimator, size_t count)
{
	const struct stage *stage = estimator->stage;
	SCOPED_FREE bool *is_spent = estimator->is_spent = mem_zalloc(count, sizeof(*is_spent));
	for (size_t row = 0; row < stage->len; row++) {
		const struct fineness *fineness = &stage->finenesses[row];
		size_t passes = fineness->by_previous_object ? CHAIN_MAX_WAITS : 1;
		estimator->min_samples =
			row + 1 < stage->len || stage->is_followed ? STRATUM_MIN_SAMPLES : 1;
		for (size_t before = SIZE_MAX, needy; passes--; before = needy) {
			needy = pass_run(estimator, count, fineness);
			if (needy == before)
				break;
		}
	}
}

double waits_estimate(struct wait_vec *waits)
{
	SCOPED_FREE uint64_t *got_us = mem_zalloc(waits->len, sizeof(*got_us));
	struct estimator estimator = { waits->at, .got_us = got_us };
	ARRAY_EACH(stage, stages) {
		estimator.stage = stage;
		stage_run(&estimator, waits->len);
	}
	VEC_FREE(&estimator.members);
	double squares = 0;
	for (size_t i = 0; i < waits->len; i++)
		squares += (double)got_us[i] * (double)got_us[i];
	return squares;
}
