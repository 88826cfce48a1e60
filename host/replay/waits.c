#include "host/replay/waits.h"

#include "host/profile/builder.h"
#include "host/replay/wait_looks.h"
#include "proto/extra.h"
#include "sonde/clock.h"

#define TIME_MAX_US (UINT64_C(1) << 44)
// After it has read a stack, the agent may keep the CPU for so long on a virtual machine.
#define LOOK_TAIL_US UINT64_C(40)
// A thread with fewer waits is in one group with the like threads of its process.
#define OWN_GROUP_MIN_WAITS 100
#define BY_STACK (UINT64_C(1) << 32)
#define BY_THREAD (UINT64_C(2) << 32)

enum state {
	UNKNOWN, // nothing was heard of the thread since the start, or the last pause
	RUNNING,
	BLOCKED,
	READY,
	GONE,
};

struct settling {
	struct modules *modules;
	struct wait_tally *tally;
	struct wait_sites sites;
	struct stretch_vec watched;
	struct u64_vec edges;
	uint32_t wait_event, preempted_event, unseen_stack, unseen_lock;
	bool preemption_unflagged;
	struct wait_vec pooled;
	struct map groups;	// and pools, by process and a name, stack or thread
	struct map lock_stacks; // in which a look has found a lock

	// Of the thread in hand.
	size_t window; // among the watched stretches
	enum state state;
	struct wait spell; // the time in that state
	bool is_newborn;
	const struct switch_item *leaving; // the stack that came just before a switch
	struct wait_vec waits;
	struct wait_looks looks;
};

void waits_add(struct switch_vec *items, const struct builder *builder, struct switch_item item)
{
	item.tid = builder->thread_tid.at[item.thread];
	item.order = (uint32_t)items->len;
	if (item.time_us < TIME_MAX_US)
		VEC_PUSH(items, item);
}

static int item_compare(const void *left, const void *right)
{
	const struct switch_item *a = left;
	const struct switch_item *b = right;
	if (a->tid != b->tid)
		return ORDER(a->tid, b->tid);
	return a->time_us != b->time_us ? ORDER(a->time_us, b->time_us) : ORDER(a->order, b->order);
}

static uint64_t since_start_us(const struct stream *stream, uint64_t time_ns)
{
	return MIN(stream_since_start_ns(stream, time_ns) / NS_PER_US, TIME_MAX_US);
}

// A ring buffer has dropped the start of the run, and a stream that was cut off lacks its end.
static struct stretch stretch_of_run(const struct stream *stream, const struct switch_vec *items)
{
	struct stretch heard = { TIME_MAX_US, 0 };
	for (size_t i = 0; i < items->len; i++)
		heard = (struct stretch){ MIN(heard.begin_us, items->at[i].time_us),
					  MAX(heard.end_us, items->at[i].time_us) };
	if (!stream->begin)
		return heard;
	if (!stream->begin->ring_buffer_ns)
		heard.begin_us = 0;
	if (stream->counters)
		heard.end_us = MAX(heard.end_us, since_start_us(stream, stream->counters->time_ns));
	return heard;
}

static void watched_list(const struct stream *stream, struct stretch run,
			 struct stretch_vec *watched)
{
	bool paused = false;
	for (size_t i = 0; stream->begin && i < stream->marks.len; i++) {
		const struct stream_mark *mark = &stream->marks.at[i];
		uint64_t at_us = MIN(since_start_us(stream, mark->time_ns), run.end_us);
		if (mark->kind == PB__MARK__KIND__USER)
			continue;
		if (!paused && at_us > run.begin_us)
			VEC_PUSH(watched, { run.begin_us, at_us });
		run.begin_us = MAX(run.begin_us, at_us);
		paused = mark->kind == PB__MARK__KIND__PAUSE;
	}
	if (!paused && run.end_us > run.begin_us)
		VEC_PUSH(watched, run);
}

static void wait_record(struct settling *settling, const struct wait *wait)
{
	struct wait_tally *tally = settling->tally;
	uint64_t length_us = wait_length_us(wait);
	bool is_blocked = wait->cause == CAUSE_BLOCKED;
	bool is_estimated = wait->is_inferred ||
			    (wait->role == WAIT_ESTIMATED && settling->preemption_unflagged);
	bool lacks_lock =
		wait->lacks_object && map_get(&settling->lock_stacks, wait->site.stack, 0);
	uint32_t object = lacks_lock ? settling->unseen_lock : wait->site.object;
	if (wait->cause == CAUSE_UNKNOWN) {
		tally->unclassified_us += length_us;
		return;
	}
	builder_hit(settling->modules->builder,
		    &(struct hit){
			    .event = is_blocked ? settling->wait_event : settling->preempted_event,
			    .stack = wait->site.stack ? wait->site.stack : settling->unseen_stack,
			    .thread = wait->thread,
			    .cpu = wait->cpu,
			    .object = is_blocked ? object : 0,
			    .time_us = wait->stretch.begin_us,
			    .weight = length_us * NS_PER_US,
			    .is_estimated = is_estimated,
		    });
	struct wait_total *total = is_blocked ? &tally->blocked : &tally->preempted;
	total->count++;
	total->us += length_us;
	total->estimated_us += is_estimated ? length_us : 0;
	total->unseen_us += wait->site.stack ? 0 : length_us;
	total->truncated_us += wait->truncated ? length_us : 0;
	if (!is_blocked)
		concurrency_note(&settling->edges, wait->stretch, false);
}

// Ends the thread's present spell, and begins the next.
static void state_enter(struct settling *settling, enum state state, uint64_t time_us)
{
	struct wait *spell = &settling->spell;
	spell->stretch.end_us = time_us = MAX(time_us, spell->stretch.begin_us);
	uint64_t length_us = wait_length_us(spell);
	if (settling->state == RUNNING)
		concurrency_note(&settling->edges, spell->stretch, true);
	if (settling->state == BLOCKED && length_us)
		VEC_PUSH(&settling->waits, *spell);
	if (settling->state == READY && length_us)
		wait_record(settling, spell);
	uint64_t previous_us = settling->state == BLOCKED ? length_us : spell->previous_us;
	uint64_t run_us = settling->state == BLOCKED ? 0 : spell->run_us;
	run_us += settling->state == RUNNING ? length_us : 0;
	*spell = (struct wait){
		{ time_us },
		spell->thread,
		spell->cpu,
		.previous_us = (uint32_t)MIN(previous_us, UINT32_MAX),
		.run_us = (uint32_t)MIN(run_us, UINT32_MAX),
		.cause = state == READY ? CAUSE_PREEMPTED : CAUSE_UNKNOWN,
	};
	settling->state = state;
}

// Moves on to the watched stretch that a time belongs to; false if it belongs to none. Events are
// enabled a moment before a pause's end is noted.
static bool window_advance(struct settling *settling, uint64_t time_us)
{
	const struct stretch *watched = settling->watched.at;
	for (; settling->window < settling->watched.len; settling->window++) {
		const struct stretch *window = &watched[settling->window];
		if (time_us <= window->end_us)
			return time_us >= window->begin_us || !settling->window ||
			       window->begin_us - time_us < time_us - window[-1].end_us;
		state_enter(settling, UNKNOWN, window->end_us);
		if (settling->window + 1 < settling->watched.len)
			settling->spell.stretch.begin_us = window[1].begin_us;
	}
	return false;
}

// An item with no stack has the one frame "[unknown]".
static bool is_nowhere(const struct builder *builder, uint32_t stack)
{
	uint32_t function = builder_leaf_function(builder, stack);
	return !builder->stack_parent.at[stack] &&
	       !builder->module_name.at[builder->function_module.at[function]];
}

// The first stack of a spell counts, unless it is truncated and a later one is whole.
static void stack_take(struct settling *settling, const struct switch_item *item)
{
	const struct builder *builder = settling->modules->builder;
	struct wait *spell = &settling->spell;
	if (!item || is_nowhere(builder, item->stack) ||
	    (spell->site.stack && (item->truncated || !spell->truncated)))
		return;
	struct wait_site site =
		wait_site_of(&settling->sites, item->stack, builder->thread_pid.at[item->thread],
			     item->address, item->event == EXTRA_SLEEPER_STACK);
	spell->site =
		(struct wait_site){ site.stack, site.object ? site.object : spell->site.object };
	spell->truncated = item->truncated;
}

// What a thread was doing before a switch, where nothing else says. After a loss, it is unknown.
static void switch_take(struct settling *settling, const struct switch_item *item)
{
	enum state state = item->event == EXTRA_SWITCH_IN ? RUNNING
			   : item->event == EXTRA_BLOCKED ? BLOCKED
							  : READY;
	if (state != RUNNING)
		settling->state = settling->state <= RUNNING ? RUNNING : UNKNOWN;
	else if (settling->state == RUNNING)
		settling->state = item->cpu == settling->spell.cpu ? RUNNING : UNKNOWN;
	state_enter(settling, state, item->time_us);
	settling->spell.cpu = item->cpu;
	if (state != RUNNING)
		stack_take(settling, settling->leaving);
	if (state == BLOCKED && !settling->preemption_unflagged) {
		settling->spell.cause = CAUSE_BLOCKED;
		settling->spell.role = settling->spell.site.stack ? WAIT_SAMPLED : WAIT_MISSED;
	}
	settling->leaving = NULL;
}

static bool is_look(const struct switch_item *item)
{
	return item->event == EXTRA_SLEEPER_STACK || item->event == EXTRA_WOKEN_STACK ||
	       item->event == EXTRA_AWAKE;
}

static void look_take(struct settling *settling, const struct switch_item *item,
		      const struct switch_item *next)
{
	if (settling->state == UNKNOWN && item->event != EXTRA_WOKEN_STACK) {
		settling->state = item->event == EXTRA_AWAKE ? RUNNING : BLOCKED;
		settling->spell.cause = CAUSE_BLOCKED;
		if (item->event == EXTRA_AWAKE)
			settling->spell.cpu = item->cpu;
	}
	uint64_t left_us = next ? next->time_us - item->time_us : UINT64_MAX;
	if (settling->state != BLOCKED)
		return;
	settling->spell.may_be_lengthened |= item->span_us + LOOK_TAIL_US >= left_us;
	if (item->event == EXTRA_SLEEPER_STACK &&
	    (item->span_us < left_us || item->place_span_us < MIN(left_us, UINT16_MAX)))
		settling->spell.place = item->place;
	// What was read while the thread began to run may be any mixture.
	if (item->span_us >= left_us)
		return;
	if (item->event == EXTRA_SLEEPER_STACK) {
		stack_take(settling, item);
		wait_looks_note_asleep(&settling->looks, &settling->spell);
		if (item->address)
			map_claim(&settling->lock_stacks, settling->spell.site.stack, 0)->value = 1;
	} else if (item->event == EXTRA_AWAKE) {
		wait_looks_note_awake(&settling->spell);
	} else if (!item->truncated) {
		wait_looks_note_guess(&settling->looks, &settling->spell, item->stack);
	}
}

// A spell has the name that its thread had at its end. A new thread has no name of its own until it
// has run, so its first turn in the run queue takes the name that it has after that run.
static void name_take(struct settling *settling, const struct switch_item *item,
		      const struct switch_item *next)
{
	const uint32_t *processes = settling->modules->builder->thread_process.at;
	bool looks_ahead = settling->is_newborn && next && item->event == EXTRA_SWITCH_IN &&
			   processes[next->thread] == processes[item->thread];
	settling->spell.thread = looks_ahead ? next->thread : item->thread;
	settling->is_newborn = item->event == EXTRA_BORN || (settling->is_newborn && is_look(item));
}

// `next` is the thread's following item that is no look, or NULL.
static void item_take(struct settling *settling, const struct switch_item *item,
		      const struct switch_item *next)
{
	if (!window_advance(settling, item->time_us) ||
	    (settling->state == GONE && item->event != EXTRA_BORN))
		return;
	name_take(settling, item, next);
	if (is_look(item))
		look_take(settling, item, next);
	else if (item->event == EXTRA_BORN || item->event == EXTRA_EXITED)
		state_enter(settling, item->event == EXTRA_BORN ? READY : GONE, item->time_us);
	else if (item->event == EXTRA_SWITCH_STACK)
		settling->leaving = item;
	else
		switch_take(settling, item);
}

static void waits_finish(struct settling *settling, struct wait_vec *waits)
{
	settling->tally->error_squares += waits_estimate(waits);
	VEC_EACH(wait, waits)
		wait_record(settling, wait);
	waits->len = 0;
}

static uint32_t group_of(struct settling *settling, uint64_t process, uint64_t key)
{
	struct map_slot *slot = map_claim(&settling->groups, process, key);
	slot->value = slot->value ? slot->value : settling->groups.len;
	return (uint32_t)slot->value;
}

// The stack that has most of the time in which one is known, by a majority vote.
static uint32_t main_stack(const struct wait_vec *waits)
{
	uint32_t stack = 0;
	uint64_t lead_us = 0;
	VEC_EACH(wait, waits) {
		uint64_t us = wait->site.stack ? wait_length_us(wait) : 0;
		if (wait->site.stack == stack) {
			lead_us += us;
		} else if (us <= lead_us) {
			lead_us -= us;
		} else {
			stack = wait->site.stack;
			lead_us = us - lead_us;
		}
	}
	return stack;
}

// A thread that lives for one job has too few waits for a sample of its own, and one of many
// workers gets too few looks. Workers are alike if they wait mostly in one place.
static void waits_pool(struct settling *settling, uint32_t pid, uint32_t tid)
{
	const struct builder *builder = settling->modules->builder;
	bool is_own = settling->waits.len >= OWN_GROUP_MIN_WAITS;
	uint32_t stack = main_stack(&settling->waits);
	VEC_EACH(wait, &settling->waits) {
		uint64_t process = (uint64_t)pid << 32 | builder->thread_process.at[wait->thread];
		wait->pool =
			group_of(settling, process,
				 is_own ? BY_STACK | stack : builder->thread_name.at[wait->thread]);
		wait->group = is_own ? group_of(settling, process, BY_THREAD | tid) : wait->pool;
		VEC_PUSH(&settling->pooled, *wait);
	}
	settling->waits.len = 0;
}

static void thread_settle(struct settling *settling, const struct switch_item *items, size_t count)
{
	uint32_t pid = settling->modules->builder->thread_pid.at[items->thread];
	settling->spell = (struct wait){ { settling->watched.at[0].begin_us }, .cpu = CPU_UNKNOWN };
	settling->looks.pid = pid;
	settling->window = 0;
	settling->state = UNKNOWN;
	settling->leaving = NULL;
	settling->is_newborn = false;
	for (size_t i = 0, next = 0; i < count; i++) {
		while (next < count && (next <= i || is_look(&items[next])))
			next++;
		item_take(settling, &items[i], next < count ? &items[next] : NULL);
	}
	window_advance(settling, UINT64_MAX);
	VEC_EACH(wait, &settling->waits)
		wait_looks_settle(&settling->looks, wait);
	if (items->tid != pid)
		waits_pool(settling, pid, items->tid);
	else
		waits_finish(settling, &settling->waits);
	settling->tally->threads++;
}

static uint32_t cpus_used(const struct switch_vec *items)
{
	SCOPED(map_deinit) struct map seen = { 0 };
	for (size_t i = 0; i < items->len; i++)
		if (items->at[i].event <= EXTRA_PREEMPTED || items->at[i].event == EXTRA_AWAKE)
			map_claim(&seen, items->at[i].cpu, 0)->value = 1;
	return (uint32_t)seen.len;
}

void waits_settle(struct switch_vec *items, struct modules *modules, struct wait_tally *tally)
{
	struct builder *builder = modules->builder;
	const Pb__Begin *begin = modules->stream->begin;
	if (!items->len)
		return;
	struct settling settling = {
		.modules = modules,
		.tally = tally,
		.sites.modules = modules,
		.wait_event = builder_event(builder, EVENT_WAIT, EVENT_UNIT_NS),
		.preempted_event = builder_event(builder, EVENT_PREEMPTED, EVENT_UNIT_NS),
		.unseen_stack = builder_stack(
			builder, 0, modules_marker(modules, STACK_NOT_SEEN, "", FUNCTION_PLAIN)),
		.unseen_lock = builder_string(builder, LOCK_PREFIX "[lock not seen]"),
		.preemption_unflagged = begin && begin->plan->preemption_unflagged,
	};
	watched_list(modules->stream, stretch_of_run(modules->stream, items), &settling.watched);
	for (size_t i = 0; i < items->len; i++)
		if (items->at[i].address)
			wait_sites_note(&settling.sites,
					builder->thread_pid.at[items->at[i].thread],
					items->at[i].address);
	VEC_SORT(items, item_compare);
	for (size_t first = 0, end = 0; first < items->len && settling.watched.len; first = end) {
		while (end < items->len && items->at[end].tid == items->at[first].tid)
			end++;
		thread_settle(&settling, items->at + first, end - first);
	}
	// A later thread may be the only one that was found asleep in some stack.
	VEC_EACH(wait, &settling.pooled) {
		settling.looks.pid = builder->thread_pid.at[wait->thread];
		wait_looks_settle(&settling.looks, wait);
	}
	waits_finish(&settling, &settling.pooled);
	tally->concurrency.cpus = cpus_used(items);
	concurrency_settle(&settling.edges, &settling.watched, builder, &tally->concurrency);
	wait_sites_deinit(&settling.sites);
	VEC_FREE(&settling.watched);
	VEC_FREE(&settling.waits);
	VEC_FREE(&settling.pooled);
	map_deinit(&settling.groups);
	map_deinit(&settling.lock_stacks);
	wait_looks_deinit(&settling.looks);
	VEC_FREE(items);
}
