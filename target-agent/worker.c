#include "target-agent/worker.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "sonde/clock.h"
#include "target-agent/survey.h"

#define FLUSH_INTERVAL_NS (250 * NS_PER_MS)
#define IDLE_WAKE_MS 50
#define WORKER_NICE (-10)
#define WORKER_STACK_BYTES (512 * KIB)

struct worker {
	pthread_t thread;
	struct worker_context *context;
	uint32_t lane;
	struct ring *rings;
	size_t ring_count;
	struct encoder *encoder;
	struct tasks tasks;
	struct task_event_vec pending; // by time
	size_t applied;
	uint64_t round, code_mask;
	uint64_t flushed_ns, segment_ns;
	struct buf record_scratch, peek_scratch;
};

static void count(uint64_t *counter, uint64_t more)
{
	__atomic_add_fetch(counter, more, __ATOMIC_RELAXED);
}

static void announce_regions(struct worker *worker)
{
	struct sideband *sideband = worker->context->sideband;
	size_t len;
	const Pb__Definitions__Region *regions = encoder_new_regions(worker->encoder, &len);
	for (size_t i = 0; i < len; i++) {
		if (regions[i].kind == REGION(FILE))
			files_announce(sideband->files, regions[i].id);
		else if (regions[i].kind == REGION(KERNEL))
			files_announce_kernel(sideband->files);
		else if (regions[i].kind == REGION(ANONYMOUS))
			jit_files_want(sideband->jit, regions[i].id);
	}
}

static void flush(struct worker *worker)
{
	struct worker_context *context = worker->context;
	Pb__Chunk chunk;
	Pb__Record record = PB__RECORD__INIT;
	record.body_case = PB__RECORD__BODY_CHUNK;
	record.chunk = &chunk;
	worker->flushed_ns = clock_now_ns();
	announce_regions(worker);
	if (!encoder_flush(worker->encoder, &chunk))
		return;
	bool kept = context->recent ? recent_add(context->recent, &chunk)
				    : outbox_add(context->outbox, &record);
	count(kept ? &context->samples : &context->spool_lost, chunk.samples);
	// The rest of a segment cannot be decoded without a chunk that was dropped.
	if (!kept || encoder_segment_is_full(worker->encoder) ||
	    worker->flushed_ns - worker->segment_ns >= context->plan->segment_ms * NS_PER_MS) {
		encoder_restart(worker->encoder);
		worker->segment_ns = worker->flushed_ns;
		worker->round++; // the new segment has no peeks
	}
}

static void apply_events_until(struct worker *worker, uint64_t time_ns)
{
	while (worker->applied < worker->pending.len &&
	       worker->pending.at[worker->applied].time_ns <= time_ns)
		tasks_apply(&worker->tasks, &worker->pending.at[worker->applied++]);
}

static void user_part_prepare(struct worker *worker, struct thread *thread, struct raw_sample *raw,
			      struct sieve_rules *rules)
{
	const Pb__Plan *plan = worker->context->plan;
	uint64_t word_mask = rules->word_bytes == 4 ? UINT32_MAX : UINT64_MAX;
	uint64_t pc = raw_register(raw->regs, plan->register_mask, plan->pc_register) & word_mask;
	struct process *process = thread->process;
	process->loading &= raw->in_kernel && !code_map_find(&process->code, pc);
	if (process->loading) {
		raw->regs = NULL;
		return;
	}
	tasks_check_mappings(&worker->tasks, thread, pc, raw->time_ns);
	if (!plan->stack_bytes)
		return;
	struct stack_copy copy = {
		.thread = &thread->sampled,
		.sp = raw_register(raw->regs, plan->register_mask, plan->sp_register) & word_mask,
		.bytes = raw->stack,
		.len = raw->stack_bytes,
		// The kernel shortens the copy to keep the record, with its chain, under 64 KiB.
		.full = raw->stack_bytes + 2 * KIB >= plan->stack_bytes,
	};
	stack_bounds_apply(&thread->stack, &copy, rules);
	stack_bounds_peek(&thread->stack, &copy, rules, worker->round, worker->encoder,
			  &worker->peek_scratch);
}

static void sample_take(struct worker *worker, struct perf_sample *sample)
{
	apply_events_until(worker, sample->raw.time_ns);
	if (!family_admits(worker->context->sideband->family, sample->pid))
		return;
	struct thread *thread = tasks_thread(&worker->tasks, sample->pid, sample->tid);
	if (worker->context->may_double &&
	    !thread_accepts_event(thread, sample->raw.cpu, sample->event_id))
		return;
	struct sieve_rules rules = {
		.code = &thread->process->code,
		.code_mask = worker->code_mask,
		.word_bytes = sample->word_bytes,
		.top = UINT64_MAX,
	};
	if (sample->raw.regs)
		user_part_prepare(worker, thread, &sample->raw, &rules);
	encoder_sample(worker->encoder, &thread->sampled, &rules, &sample->raw);
	if (encoder_chunk_is_full(worker->encoder) || encoder_segment_is_full(worker->encoder))
		flush(worker);
}

static void record_take(struct worker *worker, struct ring *ring)
{
	struct cursor record = ring_record(ring, &worker->record_scratch);
	struct perf_sample sample;
	if (perf_sample_parse(record, worker->context->plan, &sample)) {
		sample.raw.cpu = ring->cpu;
		sample_take(worker, &sample);
	} else {
		count(&worker->context->ring_lost, perf_lost_parse(record));
		count(&worker->context->throttles, cursor_u32(&record) == PERF_RECORD_THROTTLE);
	}
	ring_advance(ring);
}

// The ring whose next record is the oldest; NULL when all are empty.
static struct ring *ring_oldest(struct worker *worker)
{
	struct ring *oldest = NULL;
	uint64_t oldest_ns = UINT64_MAX;
	for (struct ring *ring = worker->rings; ring < worker->rings + worker->ring_count; ring++) {
		struct perf_sample_head head;
		if (!ring_peek(ring, &head, sizeof(head)))
			continue;
		if (head.header.type != PERF_RECORD_SAMPLE)
			return ring;
		if (!oldest || head.time_ns < oldest_ns) {
			oldest = ring;
			oldest_ns = head.time_ns;
		}
	}
	return oldest;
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
static void drain(struct worker *worker)
{
	struct task_event_vec *pending = &worker->pending;
	uint64_t settled_ns = pending->len ? VEC_LAST(pending).time_ns : 0;
	worker->round++;
	for (size_t i = 0; i < worker->ring_count; i++)
		ring_refresh(&worker->rings[i]);
	sideband_collect(worker->context->sideband, worker->lane, pending);
	VEC_SORT(pending, event_compare);

	for (struct ring *ring; (ring = ring_oldest(worker));)
		record_take(worker, ring);

	apply_events_until(worker, settled_ns);
	pending->len -= worker->applied;
	if (pending->len)
		memmove(pending->at, pending->at + worker->applied,
			pending->len * sizeof(*pending->at));
	worker->applied = 0;
}

static void *worker_run(void *argument)
{
	struct worker *worker = argument;
	// Where it is allowed, a busy program cannot keep the worker from its rings.
	setpriority(PRIO_PROCESS, (id_t)syscall(SYS_gettid), WORKER_NICE);
	VEC(struct pollfd) fds = { 0 };
	VEC_PUSH(&fds, { worker->context->stop_fd, POLLIN, 0 });
	for (size_t i = 0; i < worker->ring_count; i++)
		VEC_PUSH(&fds, { worker->rings[i].fd, POLLIN, 0 });
	if (worker->lane == 0)
		VEC_EACH(ring, worker->context->sideband->rings)
			VEC_PUSH(&fds, { ring->fd, POLLIN, 0 });

	for (bool stopping = false; !stopping;) {
		poll(fds.at, fds.len, IDLE_WAKE_MS);
		stopping = fds.at[0].revents;
		drain(worker);
		if (stopping || clock_now_ns() - worker->flushed_ns >= FLUSH_INTERVAL_NS)
			flush(worker);
	}
	VEC_FREE(&fds);
	return NULL;
}

static void worker_destroy(struct worker *worker)
{
	encoder_destroy(worker->encoder);
	tasks_deinit(&worker->tasks);
	VEC_FREE(&worker->pending);
	buf_deinit(&worker->record_scratch);
	buf_deinit(&worker->peek_scratch);
	free(worker);
}

struct worker *worker_start(struct worker_context *context, uint32_t lane, struct ring *rings,
			    size_t count)
{
	const Pb__Plan *plan = context->plan;
	struct sample_layout layout = { AGENT_ARCH, plan->period_ns, plan->register_mask,
					plan->sp_register, plan->pc_register };
	struct worker *worker = MEM_NEW(struct worker);
	*worker = (struct worker){
		.context = context,
		.lane = lane,
		.rings = rings,
		.ring_count = count,
		.encoder = encoder_create(&layout, lane),
		.tasks.sideband = context->sideband,
		// A signature sits above the highest address bit, and stacks lie at the very top.
		.code_mask = plan->signed_addresses
				     ? UINT64_MAX >> __builtin_clzll((uintptr_t)&layout)
				     : UINT64_MAX,
		.flushed_ns = clock_now_ns(),
		.segment_ns = clock_now_ns(),
	};
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
	int failure = pthread_create(&worker->thread, &attributes, worker_run, worker);
	pthread_attr_destroy(&attributes);
	if (!failure)
		return worker;
	worker_destroy(worker);
	errno = failure;
	return NULL;
}

void worker_join(struct worker *worker)
{
	pthread_join(worker->thread, NULL);
	worker_destroy(worker);
}
