#include "host/replay/waits.h"

#include "host/profile/builder.h"
#include "host/replay/wait_site.h"
#include "proto/extra.h"
#include "sonde/clock.h"

#define TIME_MAX_US (UINT64_C(1) << 44)
// Waits are alike if their lengths have the same number of digits to the base 4.
#define LENGTH_CLASSES 33

enum state {
	UNKNOWN, // nothing was heard of the thread since the start, or the last pause
	RUNNING,
	BLOCKED,
	READY,
	GONE,
};

struct spell {
	struct stretch stretch;
	uint32_t thread, cpu;
	struct wait_site site; // the stack is 0 where none was seen
	bool truncated;
};

struct settling {
	struct modules *modules;
	struct wait_tally *tally;
	struct wait_sites sites;
	struct stretch_vec watched;
	struct u64_vec edges;
	uint32_t wait_event, preempted_event, unseen_stack;

	// Of the thread in hand.
	size_t window; // among the watched stretches
	enum state state;
	struct spell spell;
	const struct switch_item *leaving; // the stack that came just before a switch
	VEC(struct spell) waits;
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

static void hit_add(struct settling *settling, uint32_t event, const struct spell *spell)
{
	builder_hit(settling->modules->builder,
		    &(struct hit){
			    .event = event,
			    .stack = spell->site.stack ? spell->site.stack : settling->unseen_stack,
			    .thread = spell->thread,
			    .cpu = spell->cpu,
			    .object = event == settling->wait_event ? spell->site.object : 0,
			    .time_us = spell->stretch.begin_us,
			    .weight = (spell->stretch.end_us - spell->stretch.begin_us) * NS_PER_US,
		    });
}

// Ends the thread's present spell, and begins the next.
static void state_enter(struct settling *settling, enum state state, uint64_t time_us)
{
	struct spell *spell = &settling->spell;
	spell->stretch.end_us = time_us = MAX(time_us, spell->stretch.begin_us);
	uint64_t length_us = time_us - spell->stretch.begin_us;
	if (settling->state == RUNNING || settling->state == READY)
		concurrency_note(&settling->edges, spell->stretch, settling->state == RUNNING);
	if (settling->state == BLOCKED && length_us)
		VEC_PUSH(&settling->waits, *spell);
	if (settling->state == READY && length_us) {
		hit_add(settling, settling->preempted_event, spell);
		settling->tally->preemptions++;
		settling->tally->preempted_us += length_us;
	}
	settling->state = state;
	*spell = (struct spell){ { time_us }, spell->thread, spell->cpu };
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

static void stack_take(struct settling *settling, const struct switch_item *item)
{
	const struct builder *builder = settling->modules->builder;
	if (!item || is_nowhere(builder, item->stack))
		return;
	settling->spell.site =
		wait_site_of(&settling->sites, item->stack, builder->thread_pid.at[item->thread],
			     item->address, item->event == EXTRA_SLEEPER_STACK);
	settling->spell.truncated = item->truncated;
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
	settling->spell.thread = item->thread;
	settling->spell.cpu = item->cpu;
	if (state != RUNNING)
		stack_take(settling, settling->leaving);
	settling->leaving = NULL;
}

// `next` is the thread's following item, or NULL.
static void item_take(struct settling *settling, const struct switch_item *item,
		      const struct switch_item *next)
{
	if (!window_advance(settling, item->time_us) ||
	    (settling->state == GONE && item->event != EXTRA_BORN))
		return;
	if (settling->state == UNKNOWN || item->event == EXTRA_BORN)
		settling->spell.thread = item->thread;
	switch (item->event) {
	case EXTRA_BORN:
	case EXTRA_EXITED:
		state_enter(settling, item->event == EXTRA_BORN ? READY : GONE, item->time_us);
		break;
	case EXTRA_AWAKE:
		settling->state = settling->state == UNKNOWN ? RUNNING : settling->state;
		settling->spell.cpu = settling->state == RUNNING ? item->cpu : settling->spell.cpu;
		break;
	case EXTRA_SWITCH_STACK:
		settling->leaving = item;
		break;
	case EXTRA_SLEEPER_STACK:
		settling->state = settling->state == UNKNOWN ? BLOCKED : settling->state;
		// A stack that was read while its thread woke up may be any mixture.
		if (settling->state == BLOCKED && !settling->spell.site.stack &&
		    (!next || next->event == EXTRA_SLEEPER_STACK ||
		     next->time_us > item->time_us + item->span_us))
			stack_take(settling, item);
		break;
	default:
		switch_take(settling, item);
	}
}

static unsigned length_class(const struct spell *wait)
{
	return (unsigned)(65 - __builtin_clzll(wait->stretch.end_us - wait->stretch.begin_us)) / 2;
}

// Short waits are seen only now and then, so each that was seen stands for the like ones after it.
static void thread_finish(struct settling *settling)
{
	struct wait_tally *tally = settling->tally;
	const struct spell *like[LENGTH_CLASSES] = { 0 };
	window_advance(settling, UINT64_MAX);
	for (size_t i = settling->waits.len; i--;)
		if (settling->waits.at[i].site.stack)
			like[length_class(&settling->waits.at[i])] = &settling->waits.at[i];
	for (size_t i = 0; i < settling->waits.len; i++) {
		struct spell wait = settling->waits.at[i];
		const struct spell **model = &like[length_class(&wait)];
		uint64_t length_us = wait.stretch.end_us - wait.stretch.begin_us;
		if (wait.site.stack)
			*model = &settling->waits.at[i];
		else
			*(*model ? &tally->borrowed_us : &tally->unseen_us) += length_us;
		wait.site = *model ? (*model)->site : wait.site;
		tally->truncated_us += *model && (*model)->truncated ? length_us : 0;
		tally->wait_us += length_us;
		hit_add(settling, settling->wait_event, &wait);
	}
	tally->waits += settling->waits.len;
	tally->threads++;
	settling->waits.len = settling->window = 0;
	settling->state = UNKNOWN;
	settling->leaving = NULL;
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
	if (!items->len)
		return;
	struct settling settling = {
		.modules = modules,
		.tally = tally,
		.sites.modules = modules,
		.wait_event = builder_event(builder, EVENT_WAIT, EVENT_UNIT_NS),
		.preempted_event = builder_event(builder, EVENT_PREEMPTED, EVENT_UNIT_NS),
		.unseen_stack = builder_stack(
			builder, 0,
			modules_marker(modules, "[stack not seen]", "", FUNCTION_PLAIN)),
	};
	watched_list(modules->stream, stretch_of_run(modules->stream, items), &settling.watched);
	for (size_t i = 0; i < items->len; i++)
		if (items->at[i].address)
			wait_sites_note(&settling.sites,
					builder->thread_pid.at[items->at[i].thread],
					items->at[i].address);
	VEC_SORT(items, item_compare);
	for (size_t i = 0; i < items->len && settling.watched.len; i++) {
		const struct switch_item *item = &items->at[i];
		bool is_last = i + 1 == items->len || item[1].tid != item->tid;
		if (!i || item[-1].tid != item->tid)
			settling.spell = (struct spell){ { settling.watched.at[0].begin_us },
							 .cpu = CPU_UNKNOWN };
		item_take(&settling, item, is_last ? NULL : item + 1);
		if (is_last)
			thread_finish(&settling);
	}
	tally->concurrency.cpus = cpus_used(items);
	concurrency_settle(&settling.edges, &settling.watched, builder, &tally->concurrency);
	wait_sites_deinit(&settling.sites);
	VEC_FREE(&settling.watched);
	VEC_FREE(&settling.waits);
	VEC_FREE(items);
}
