#include "host/replay/replay.h"

#include "host/base/heap.h"
#include "host/base/parallel.h"
#include "host/base/text.h"
#include "host/replay/chunk.h"
#include "host/replay/naming.h"
#include "host/replay/segment.h"
#include "proto/extra.h"
#include "sonde/clock.h"

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
// These two bound the memory of work that is done and not yet merged.
#define SEGMENTS_AHEAD_A_THREAD 2
#define BATCHES_WAITING_MAX 32

struct queued_segment {
	struct segment_job job; // first, so that a delivery can find the rest
	struct replay *replay;
	struct batch *first, *last;
	size_t waiting;
};

struct merged_thread {
	uint32_t id;	       // in the profile
	struct u32_vec stacks; // the last item's, and those of its callers
};

struct replay {
	struct modules *modules;
	struct sites sites;
	struct crew crew;
	VEC(const struct stream_file *) files; // largest first

	pthread_mutex_t lock; // of the queues, and `merging`
	pthread_cond_t delivered, taken;
	VEC(struct queued_segment) segments;
	size_t merging, width;
	bool is_alone;

	// The merging thread's own.
	struct hits *hits;
	struct console *console;
	struct tally *tally;
	struct landings landings;
	VEC(struct merged_thread) threads; // of the segment
	uint64_t start_us, kept_us; // by the samples' clock; what is before the second is left out
	uint64_t total_samples, progress_ns;
};

static uint32_t stack_intern(struct builder *builder, struct merged_thread *thread,
			     const struct batch_item *item, const uint32_t *sites)
{
	struct u32_vec *stacks = &thread->stacks;
	VEC_RESERVE(stacks, (size_t)item->kept + item->fresh);
	stacks->len = item->kept;
	uint32_t stack = item->kept ? VEC_LAST(stacks) : 0;
	for (uint32_t i = 0; i < item->fresh; i++)
		stacks->at[stacks->len++] = stack =
			builder_stack(builder, stack, sites[i] | STACK_HOLDS_SITE);
	return stack;
}

static void land(struct replay *replay, uint32_t stack, uint64_t ns)
{
	uint32_t site = replay->modules->builder->stack_location.at[stack] ^ STACK_HOLDS_SITE;
	while (replay->landings.len <= site)
		VEC_PUSH(&replay->landings, { 0 });
	replay->landings.at[site].samples++;
	replay->landings.at[site].ns += ns;
}

static bool extra_is_of_sample(struct cursor bytes)
{
	struct extra extra;
	struct extra_count others[EXTRA_OTHERS_MAX];
	return !bytes.left || (extra_parse(bytes, &extra, others) && extra_is_sample(extra.event));
}

// False if the item is no sample.
static bool item_merge(struct replay *replay, const struct batch_item *item, uint32_t stack,
		       uint64_t period_ns, struct cursor extra)
{
	struct tally *tally = replay->tally;
	uint32_t thread = replay->threads.at[item->thread].id;
	if (item->time_us < replay->kept_us) {
		bool is_sample = extra_is_of_sample(extra);
		tally->outdated += is_sample;
		return is_sample;
	}
	uint64_t time_us = item->time_us - MIN(item->time_us, replay->start_us);
	struct item_worth worth = { true, period_ns };
	if (extra.left)
		worth = hits_add(replay->hits,
				 &(struct unwound_item){ stack, thread, item->cpu, time_us,
							 item->end == STACK_TRUNCATED, extra });
	if (!worth.is_sample)
		return false;
	if (worth.cpu_ns)
		builder_sample(replay->modules->builder, stack, thread, item->cpu, time_us,
			       worth.cpu_ns);
	land(replay, stack, worth.cpu_ns);
	tally->stacks[item->end]++;
	tally->samples++;
	tally->event_samples += !worth.cpu_ns;
	tally->sampled_ns += worth.cpu_ns;
	tally->period_ns = period_ns;
	tally->last_time_us = MAX(tally->last_time_us, time_us);
	return true;
}

static void progress_show(struct replay *replay)
{
	uint64_t now_ns = clock_now_ns();
	if (now_ns - replay->progress_ns < PROGRESS_INTERVAL_NS)
		return;
	replay->progress_ns = now_ns;
	SCOPED_FREE char *detail = str_format("%s samples", text_count(replay->total_samples).text);
	console_progress(replay->console, "finalizing", replay->tally->samples,
			 replay->total_samples, detail);
}

static void batch_merge(struct replay *replay, struct batch *batch)
{
	struct builder *builder = replay->modules->builder;
	struct cursor extras = cursor_over(batch->extras.at, batch->extras.len);
	const uint32_t *sites = batch->sites.at;
	uint32_t left = batch->stated_samples;
	progress_show(replay);
	VEC_EACH(thread, &batch->threads)
		VEC_PUSH(&replay->threads, { builder_thread(builder, thread->pid, thread->tid,
							    thread->name, thread->process) });
	for (size_t i = 0; i < batch->items.len; i++) {
		const struct batch_item *item = &batch->items.at[i];
		uint32_t stack =
			stack_intern(builder, &replay->threads.at[item->thread], item, sites);
		sites += item->fresh;
		left -= item_merge(replay, item, stack, batch->period_ns,
				   cursor_take(&extras, item->extra_bytes)) &&
			left;
	}
	replay->tally->undecodable += left;
	batch_destroy(batch);
}

static void batch_deliver(struct segment_job *job, struct batch *batch)
{
	struct queued_segment *segment = (struct queued_segment *)job;
	struct replay *replay = segment->replay;
	if (replay->is_alone) {
		batch_merge(replay, batch);
		return;
	}
	pthread_mutex_lock(&replay->lock);
	*(segment->waiting++ ? &segment->last->next : &segment->first) = batch;
	segment->last = batch;
	pthread_cond_signal(&replay->delivered);
	while (segment->waiting >= BATCHES_WAITING_MAX)
		pthread_cond_wait(&replay->taken, &replay->lock);
	pthread_mutex_unlock(&replay->lock);
}

static struct batch *batch_take(struct replay *replay, size_t index)
{
	struct queued_segment *segment = &replay->segments.at[index];
	pthread_mutex_lock(&replay->lock);
	if (replay->merging != index || segment->waiting >= BATCHES_WAITING_MAX)
		pthread_cond_broadcast(&replay->taken);
	replay->merging = index;
	while (!segment->waiting)
		pthread_cond_wait(&replay->delivered, &replay->lock);
	struct batch *batch = segment->first;
	segment->first = batch->next;
	if (segment->waiting-- >= BATCHES_WAITING_MAX)
		pthread_cond_broadcast(&replay->taken);
	pthread_mutex_unlock(&replay->lock);
	return batch;
}

// The first segment, then the files that it will ask for, then the other segments.
static void job_run(void *context, size_t job)
{
	struct replay *replay = context;
	heap_prepare();
	if (job && job <= replay->files.len) {
		modules_preload(replay->modules, replay->files.at[job - 1]);
		return;
	}
	size_t index = job ? job - replay->files.len : 0;
	pthread_mutex_lock(&replay->lock);
	while (index > replay->merging + SEGMENTS_AHEAD_A_THREAD * replay->width)
		pthread_cond_wait(&replay->taken, &replay->lock);
	pthread_mutex_unlock(&replay->lock);
	segment_unwind(&replay->segments.at[index].job);
}

static int size_compare(const void *left, const void *right)
{
	return ORDER((*(const struct stream_file *const *)right)->size,
		     (*(const struct stream_file *const *)left)->size);
}

static void jobs_list(struct replay *replay, const struct stream *stream)
{
	const struct stream_chunk *chunks = stream->chunks.at;
	for (size_t i = 0; i < stream->chunks.len; i++) {
		if (!i || chunks[i].lane != chunks[i - 1].lane ||
		    chunks[i].segment != chunks[i - 1].segment)
			VEC_PUSH(&replay->segments, { { replay->modules, &replay->sites, chunks + i,
							0, batch_deliver },
						      replay });
		VEC_LAST(&replay->segments).job.chunk_count++;
		replay->total_samples += chunks[i].samples;
	}
	for (size_t i = 0; replay->segments.len && i < stream->files.len; i++)
		VEC_PUSH(&replay->files, &stream->files.at[i]);
	VEC_SORT(&replay->files, size_compare);
	replay->crew = (struct crew){ job_run, replay, replay->segments.len + replay->files.len };
}

// Segments are unwound on all cores, and merged here in their order.
static void segments_merge(struct replay *replay)
{
	replay->width = parallel_width();
	crew_start(&replay->crew, replay->width);
	if (!replay->crew.threads.len) {
		replay->is_alone = true;
		replay->crew.jobs = 0;
	}
	for (size_t index = 0; index < replay->segments.len; index++) {
		struct segment_job *job = &replay->segments.at[index].job;
		if (replay->is_alone)
			segment_unwind(job);
		for (size_t i = 0; !replay->is_alone && i < job->chunk_count; i++)
			batch_merge(replay, batch_take(replay, index));
		while (replay->threads.len)
			free(replay->threads.at[--replay->threads.len].stacks.at);
	}
	crew_finish(&replay->crew);
}

// Each lane is in order of time, so its first sound chunk has its earliest item.
static uint64_t earliest_item_us(const struct stream *stream)
{
	uint64_t earliest_us = UINT64_MAX;
	uint64_t found_lane = UINT64_MAX;
	VEC_EACH(chunk, &stream->chunks) {
		if (chunk->index || chunk->lane == found_lane)
			continue;
		SCOPED(decoder_deinit) struct decoder decoder;
		decoder_init(&decoder);
		if (!chunk_decode(&decoder, chunk))
			continue;
		for (const struct decoded_thread *item; (item = decoder_next(&decoder));) {
			earliest_us = MIN(earliest_us, item->time_us);
			found_lane = chunk->lane;
		}
	}
	return earliest_us;
}

// Before Linux 4.1, samples have a clock of their own, which only a baseline relates to the rest.
static void times_find(struct replay *replay, const struct stream *stream)
{
	const Pb__Begin *begin = stream->begin;
	const Pb__Baseline *baseline = stream_baseline(stream);
	bool is_monotonic = begin && begin->plan->monotonic_clock;
	uint64_t lead_ns = baseline && !is_monotonic ? (uint64_t)baseline->sample_lead_ns : 0;
	replay->start_us = is_monotonic || (baseline && baseline->time_ns)
				   ? (begin->time_ns + lead_ns) / NS_PER_US
				   : earliest_item_us(stream);
	if (baseline && baseline->time_ns)
		replay->kept_us = (baseline->time_ns + lead_ns) / NS_PER_US;
}

void replay_stream(const struct stream *stream, struct modules *modules, struct console *console,
		   struct tally *tally)
{
	struct replay replay = {
		.modules = modules,
		.sites.kernel_layout = &modules->kernel_layout,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.delivered = PTHREAD_COND_INITIALIZER,
		.taken = PTHREAD_COND_INITIALIZER,
		.hits = hits_create(stream, modules),
		.console = console,
		.tally = tally,
	};
	heap_prepare();
	times_find(&replay, stream);
	jobs_list(&replay, stream);
	segments_merge(&replay);
	tally->unresolved = naming_run(modules, &replay.sites, &replay.landings);
	hits_finish(replay.hits, &tally->waits);
	sites_deinit(&replay.sites);
	VEC_FREE(&replay.files);
	VEC_FREE(&replay.segments);
	VEC_FREE(&replay.landings);
	VEC_FREE(&replay.threads);
}
