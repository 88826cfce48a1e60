#include "target-agent/lane.h"

#include "sonde/clock.h"
#include "target-agent/file_draft.h"
#include "target-agent/machine.h"
#include "target-agent/perf_clock.h"

// Between two drains of the rings, which must not overflow meanwhile.
#define LOOKING_MAX_NS (2 * NS_PER_MS)

void lane_init(struct lane *lane, struct worker_context *context, uint32_t number)
{
	const Pb__Plan *plan = context->plan;
	struct sample_layout layout = { AGENT_ARCH, plan->period_ns, plan->register_mask,
					plan->sp_register, plan->pc_register };
	*lane = (struct lane){
		.context = context,
		.number = number,
		.encoder = encoder_create(&layout, number),
		.tasks.sideband = context->sideband,
		// A signature sits above the highest address bit, and stacks lie at the very top.
		.code_mask = plan->signed_addresses
				     ? UINT64_MAX >> __builtin_clzll((uintptr_t)&layout)
				     : UINT64_MAX,
		.wake_fd = file_holds_add_reader(&context->sideband->files->holds),
		.flushed_ns = clock_now_ns(),
		.segment_ns = clock_now_ns(),
	};
}

void lane_deinit(struct lane *lane)
{
	encoder_destroy(lane->encoder);
	tasks_deinit(&lane->tasks);
	data_maps_deinit(&lane->data_maps);
	sleepers_deinit(&lane->sleepers);
	task_events_deinit(lane->context->sideband, &lane->pending);
	buf_deinit(&lane->record_scratch);
	buf_deinit(&lane->peek_scratch);
}

static void announce_regions(struct lane *lane)
{
	struct sideband *sideband = lane->context->sideband;
	size_t len;
	const Pb__Definitions__Region *regions = encoder_new_regions(lane->encoder, &len);
	for (size_t i = lane->regions_announced; i < len; i++) {
		uint32_t space = regions[i].kind == REGION(ANONYMOUS) ? regions[i].id : 0;
		if (regions[i].kind == REGION(FILE))
			space = files_announce(sideband->files, regions[i].id);
		else if (regions[i].kind == REGION(KERNEL))
			files_announce_kernel(sideband->files);
		if (space)
			jit_files_notice(sideband->jit, (struct jit_notice){ space });
	}
	lane->regions_announced = len;
}

void lane_flush(struct lane *lane)
{
	struct worker_context *context = lane->context;
	Pb__Chunk chunk;
	Pb__Record record = PB__RECORD__INIT;
	record.body_case = PB__RECORD__BODY_CHUNK;
	record.chunk = &chunk;
	lane->flushed_ns = clock_now_ns();
	announce_regions(lane);
	lane->regions_announced = 0;
	if (!encoder_flush(lane->encoder, &chunk))
		return;
	if (context->recent)
		recent_add(context->recent, &chunk, lane->newest_ns);
	bool kept = context->recent || outbox_add(context->outbox, &record);
	counter_add(kept ? &context->samples : &context->spool_lost, chunk.samples);
	lane->task_items_lost += kept ? 0 : lane->task_items;
	lane->task_items = 0;
	// The rest of a segment cannot be decoded without a chunk that was dropped.
	if (!kept || encoder_segment_is_full(lane->encoder) ||
	    lane->flushed_ns - lane->segment_ns >= context->plan->segment_ms * NS_PER_MS) {
		encoder_restart(lane->encoder);
		lane->segment_ns = lane->flushed_ns;
		lane->round++; // the new segment has no peeks
	}
}

static void user_part_prepare(struct lane *lane, struct thread *thread, struct perf_sample *sample,
			      struct sieve_rules *rules)
{
	const Pb__Plan *plan = lane->context->plan;
	struct raw_sample *raw = &sample->raw;
	uint64_t word_mask = rules->word_bytes == 4 ? UINT32_MAX : UINT64_MAX;
	uint64_t pc = raw_register(raw->regs, plan->register_mask, plan->pc_register) & word_mask;
	struct process *process = thread->process;
	process->loading &= raw->in_kernel && !code_map_find(&process->code.map, pc);
	if (process->loading) {
		raw->regs = NULL;
		return;
	}
	tasks_check_mappings(&lane->tasks, thread, pc, raw->time_ns);
	if (!plan->stack_bytes)
		return;
	struct stack_copy copy = {
		.thread = &thread->sampled,
		.sp = raw_register(raw->regs, plan->register_mask, plan->sp_register) & word_mask,
		.bytes = raw->stack,
		.len = raw->stack_bytes,
		// The kernel shortens the copy to keep the record, with its chain, under 64 KiB.
		.full = raw->stack_bytes + 2 * KIB >= sample->stack_wanted,
		.is_wait = raw->extra && extra_is_wait_stack(raw->extra->event),
	};
	stack_bounds_apply(&thread->stack, &copy, rules);
	peek_pace_add(&lane->peek_pace, lane->round_ns,
		      stack_bounds_peek(&thread->stack, &copy, rules, lane->round, lane->encoder,
					&lane->peek_scratch));
}

void lane_encode(struct lane *lane, struct thread *thread, struct perf_sample *sample)
{
	struct sieve_rules rules = {
		.code = &thread->process->code.map,
		.code_mask = lane->code_mask,
		.word_bytes = sample->word_bytes,
		.top = UINT64_MAX,
	};
	if (sample->raw.regs)
		user_part_prepare(lane, thread, sample, &rules);
	struct raw_sample raw = sample->raw;
	raw.time_ns += perf_clock_shift_ns();
	encoder_sample(lane->encoder, &thread->sampled, &rules, &raw);
	if (encoder_chunk_is_full(lane->encoder) || encoder_segment_is_full(lane->encoder))
		lane_flush(lane);
}

void lane_encode_extra(struct lane *lane, struct perf_sample *sample, const struct extra *extra)
{
	sample->raw.extra = extra;
	lane_encode(lane, tasks_thread(&lane->tasks, sample->pid, sample->tid), sample);
}

static bool is_paused(const struct lane *lane)
{
	return __atomic_load_n(&lane->context->paused, __ATOMIC_RELAXED);
}

static void life_encode(struct lane *lane, const struct task_event *event, enum extra_event what)
{
	struct perf_sample sample = { .raw = { event->time_ns, event->cpu },
				      .pid = event->pid,
				      .tid = event->tid,
				      .word_bytes = sizeof(long) };
	lane_encode_extra(lane, &sample, &(struct extra){ what });
}

// No switch tells that a thread began, or ended. After an exec, its id may be one that had ended.
static void life_report(struct lane *lane, const struct task_event *event)
{
	if (event->change == TASK_EXIT && event->pid)
		life_encode(lane, event, EXTRA_EXITED);
	// A wait has the name of its end, and no switch will tell that of one that never ends.
	if (event->change == TASK_RENAME && !is_paused(lane))
		sleepers_add(&lane->sleepers, event->pid, event->tid);
	if ((event->change != TASK_FORK && event->change != TASK_EXEC) || is_paused(lane))
		return;
	life_encode(lane, event, EXTRA_BORN);
	if (event->change == TASK_EXEC)
		life_encode(lane, event, EXTRA_SWITCH_IN);
}

void lane_apply_until(struct lane *lane, uint64_t time_ns)
{
	const Pb__Plan *plan = lane->context->plan;
	while (lane->applied < lane->pending.len &&
	       lane->pending.at[lane->applied].time_ns <= time_ns) {
		struct task_event *event = &lane->pending.at[lane->applied++];
		tasks_apply(&lane->tasks, event);
		if (plan->n_groups)
			data_maps_follow(&lane->data_maps, event);
		if (plan->waits && !lane->number)
			life_report(lane, event);
	}
}

static int event_compare(const void *left, const void *right)
{
	const struct task_event *a = left;
	const struct task_event *b = right;
	return a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns) : ORDER(a->order, b->order);
}

// The sieve must know the mappings first, so the samples' heads are fixed before the sideband is
// read. An event is applied when a later sample comes, or after waiting for a whole round: by then
// every earlier sample, and every earlier event on another CPU, has been seen.
uint64_t lane_round_begin(struct lane *lane, uint64_t began_ns)
{
	struct task_event_vec *pending = &lane->pending;
	uint64_t settled_ns = pending->len ? VEC_LAST(pending).time_ns : 0;
	lane->round++;
	lane->round_ns = began_ns;
	size_t known = pending->len;
	sideband_collect(lane->context->sideband, lane->number, pending);
	for (size_t i = known; i < pending->len && !lane->number; i++)
		protected_time_follow(lane->context->protected_time, &pending->at[i]);
	VEC_SORT(pending, event_compare);
	return settled_ns;
}

// The table forgets the files that no lane names.
static void files_name(struct lane *lane)
{
	struct sideband *sideband = lane->context->sideband;
	struct u32_vec ids = { 0 };
	size_t len;
	const Pb__Definitions__Region *regions = encoder_new_regions(lane->encoder, &len);
	for (size_t i = 0; i < len; i++)
		VEC_PUSH(&ids, regions[i].kind == REGION(FILE) ? regions[i].id : 0);
	VEC_EACH(event, &lane->pending)
		if (event->resolution)
			VEC_PUSH(&ids, resolver_peek(sideband->resolver, event->resolution));
	tasks_list_files(&lane->tasks, &ids);
	files_mark(sideband->files, &ids);
	VEC_FREE(&ids);
}

void lane_round_end(struct lane *lane, uint64_t settled_ns)
{
	struct task_event_vec *pending = &lane->pending;
	lane_apply_until(lane, settled_ns);
	pending->len -= lane->applied;
	if (pending->len)
		memmove(pending->at, pending->at + lane->applied,
			pending->len * sizeof(*pending->at));
	lane->applied = 0;
	announce_regions(lane);
	uint32_t epoch = __atomic_load_n(&lane->context->sideband->files->epoch, __ATOMIC_RELAXED);
	if (epoch != lane->file_epoch)
		files_name(lane);
	lane->file_epoch = epoch;
	file_holds_drained(&lane->context->sideband->files->holds, lane->number, lane->round_ns);
}

void lane_take_task(struct lane *lane, struct perf_sample *sample, const struct extra *extra,
		    uint64_t stack_top)
{
	lane_apply_until(lane, sample->raw.time_ns);
	struct thread *thread = tasks_thread(&lane->tasks, sample->pid, sample->tid);
	if (stack_top)
		thread->stack.top = stack_top;
	sample->raw.extra = extra;
	lane->task_items++;
	lane_encode(lane, thread, sample);
}

uint64_t lane_look_due_ns(const struct lane *lane)
{
	if (!lane->context->plan->waits || is_paused(lane))
		return UINT64_MAX;
	return lane->sleepers.due.len ? 0 : lane->look_timer.due_ns;
}

void lane_look(struct lane *lane)
{
	struct worker_context *context = lane->context;
	struct sleepers *sleepers = &lane->sleepers;
	uint64_t roll_calls = __atomic_load_n(&context->roll_calls, __ATOMIC_RELAXED);
	struct perf_sample sample;
	struct extra extra;
	if (clock_now_ns() < lane_look_due_ns(lane))
		return;
	uint64_t cpu_ns = thread_cpu_ns();
	if (!lane->number && lane->roll_calls != roll_calls)
		sleepers_call_roll(sleepers, context->sideband->family);
	lane->roll_calls = roll_calls;
	if (!sleepers->due.len)
		sleepers_round_begin(sleepers);
	for (uint64_t until_ns = clock_now_ns() + LOOKING_MAX_NS;
	     clock_now_ns() < until_ns && sleepers_next(sleepers, context->plan, &sample, &extra);)
		lane_encode_extra(lane, &sample, &extra);
	lane->look_cost_ns += thread_cpu_ns() - cpu_ns;
	if (sleepers->due.len)
		return;
	look_timer_draw(&lane->look_timer, clock_now_ns(), lane->look_cost_ns, sleepers->misses);
	lane->look_cost_ns = sleepers->misses = 0;
}
