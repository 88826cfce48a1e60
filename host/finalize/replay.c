#include "host/finalize/replay.h"

#include "host/base/text.h"
#include "host/finalize/chunk.h"
#include "host/finalize/sites.h"
#include "sonde/clock.h"

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

struct replay {
	const struct stream *stream;
	struct modules *modules;
	struct sites sites;
	struct hits *hits;
	struct console *console;
	struct tally *tally;
	bool has_stacks;
	uint64_t start_us, total_samples, progress_ns;
	uint32_t joined_marker, truncated_marker, nowhere_marker;
	struct unwound unwound;
	struct u32_vec path; // of locations, outermost first
};

struct thread_memory {
	uint32_t id; // in the profile
	struct unwind_history history;
	struct u32_vec path,
		stacks; // the last sample's locations, and the stack that each leads to
};

struct code_sites {
	struct site as[2]; // by whether it is a return address
};

struct segment {
	struct code_book book; // first, so that its callback can find the rest
	struct replay *replay;
	struct decoder decoder;
	const struct arch *kernel, *process;
	uint64_t time_ns; // of the sample in hand
	VEC(struct code_sites) sites;
	VEC(struct thread_memory) threads;
};

static struct site site_of(struct code_book *book, uint32_t code, bool is_return)
{
	struct segment *segment = (struct segment *)book;
	struct site *site = &segment->sites.at[code].as[is_return];
	if (!site->rule || site->varies) {
		const struct decoded_code *entry = &segment->decoder.codes.at[code];
		struct modules *modules = segment->replay->modules;
		struct module *module =
			modules_find(modules, &segment->decoder.regions.at[entry->region]);
		*site = sites_get(&segment->replay->sites, module, segment->process, entry->offset,
				  is_return, segment->time_ns);
	}
	return *site;
}

static void path_add_frames(struct u32_vec *path, const struct walked_frames *frames, size_t count)
{
	VEC_RESERVE(path, path->len + count);
	while (count--)
		path->at[path->len++] = frames->at[count].location;
}

static enum stack_end path_add_user(struct segment *segment, struct decoded_thread *thread,
				    struct thread_memory *memory)
{
	struct replay *replay = segment->replay;
	struct unwound *unwound = &replay->unwound;
	unwind_sample(&segment->book, segment->kernel, thread, &memory->history, unwound);
	if (!replay->has_stacks) {
		path_add_frames(&replay->path, &unwound->inner,
				thread->in_kernel ? 0 : MIN(unwound->inner.len, 1));
		return STACK_TRUNCATED;
	}
	if (unwound->end == STACK_TRUNCATED)
		VEC_PUSH(&replay->path, replay->truncated_marker);
	if (unwound->outer) {
		path_add_frames(&replay->path, unwound->outer, unwound->outer->len);
		VEC_EACH(location, &replay->path)
			*location = *location == LOCATION_GAP ? replay->joined_marker : *location;
		VEC_PUSH(&replay->path, replay->joined_marker);
	}
	path_add_frames(&replay->path, &unwound->inner, unwound->inner.len);
	return unwound->end;
}

// With no names, all of the kernel is one location, and is shown once.
static void path_add_kernel(struct segment *segment, const struct u32_vec *chain)
{
	struct u32_vec *path = &segment->replay->path;
	for (size_t i = 0; i < chain->len; i++) {
		uint32_t location =
			site_of(&segment->book, chain->at[i], i + 1 < chain->len).location;
		if (!i || location != VEC_LAST(path) ||
		    segment->replay->modules->builder->location_address.at[location])
			VEC_PUSH(path, location);
	}
}

// The outer frames are mostly those of the thread's last sample.
static uint32_t path_intern(struct builder *builder, struct thread_memory *memory,
			    const struct u32_vec *path)
{
	size_t same = 0;
	while (same < MIN(path->len, memory->path.len) && path->at[same] == memory->path.at[same])
		same++;
	memory->path.len = memory->stacks.len = same;
	for (size_t i = same; i < path->len; i++) {
		VEC_PUSH(&memory->stacks,
			 builder_stack(builder, i ? memory->stacks.at[i - 1] : 0, path->at[i]));
		VEC_PUSH(&memory->path, path->at[i]);
	}
	return VEC_LAST(&memory->stacks);
}

// Leaves the item's locations in the replay's path.
static enum stack_end path_make(struct segment *segment, struct decoded_thread *thread,
				struct thread_memory *memory)
{
	struct replay *replay = segment->replay;
	segment->process = thread->word_bytes == 4 && segment->kernel->narrow
				   ? segment->kernel->narrow
				   : segment->kernel;
	segment->time_ns = thread->time_us * NS_PER_US;
	replay->path.len = 0;
	// Inside exec and exit there is no user stack to lose.
	enum stack_end end =
		thread->has_user ? path_add_user(segment, thread, memory) : STACK_COMPLETE;
	segment->process = segment->kernel;
	if (thread->in_kernel)
		path_add_kernel(segment, &thread->kernel_chain);
	if (!replay->path.len)
		VEC_PUSH(&replay->path, replay->nowhere_marker);
	return end;
}

// False if the item is no sample.
static bool item_add(struct segment *segment, struct decoded_thread *thread)
{
	struct replay *replay = segment->replay;
	struct tally *tally = replay->tally;
	struct builder *builder = replay->modules->builder;
	struct thread_memory *memory = &segment->threads.at[thread - segment->decoder.threads.at];
	enum stack_end end = path_make(segment, thread, memory);
	uint32_t stack = path_intern(builder, memory, &replay->path);
	if (!replay->start_us)
		replay->start_us = thread->time_us;
	uint64_t time_us = thread->time_us - MIN(thread->time_us, replay->start_us);
	struct item_worth worth = { true, segment->decoder.period_ns };
	if (thread->extra.left)
		worth = hits_add(replay->hits,
				 &(struct unwound_item){ stack, memory->id, thread->cpu, time_us,
							 end == STACK_TRUNCATED, thread->extra });
	if (!worth.is_sample)
		return false;
	if (worth.cpu_ns)
		builder_sample(builder, stack, memory->id, thread->cpu, time_us, worth.cpu_ns);
	tally->stacks[end]++;
	tally->unresolved += !sites_land(&replay->sites, VEC_LAST(&replay->path), worth.cpu_ns);
	tally->samples++;
	tally->event_samples += !worth.cpu_ns;
	tally->sampled_ns += worth.cpu_ns;
	tally->period_ns = segment->decoder.period_ns;
	tally->last_time_us = MAX(tally->last_time_us, time_us);
	return true;
}

static bool chunk_load(struct segment *segment, const struct stream_chunk *chunk)
{
	struct decoder *decoder = &segment->decoder;
	if (!chunk_decode(decoder, chunk))
		return false;
	segment->kernel = arch_by_name(decoder->arch);
	while (segment->sites.len < decoder->codes.len)
		VEC_PUSH(&segment->sites, { 0 });
	while (segment->threads.len < decoder->threads.len) {
		const struct decoded_thread *thread = &decoder->threads.at[segment->threads.len];
		VEC_PUSH(&segment->threads,
			 { .id = builder_thread(segment->replay->modules->builder, thread->pid,
						thread->tid, thread->name, thread->process) });
	}
	return segment->kernel != NULL;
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

// A chunk depends on all the earlier ones of its segment.
static void segment_replay(struct replay *replay, const struct stream_chunk *chunks, size_t count)
{
	struct segment segment = { .book = { &segment.decoder, site_of }, .replay = replay };
	decoder_init(&segment.decoder);
	bool sound = true;
	for (size_t i = 0; i < count; i++) {
		uint32_t left = chunks[i].samples;
		progress_show(replay);
		sound = sound && chunks[i].index == i && chunk_load(&segment, &chunks[i]);
		for (struct decoded_thread *thread;
		     sound && (thread = decoder_next(&segment.decoder));)
			left -= item_add(&segment, thread) && left;
		replay->tally->undecodable += left;
	}
	VEC_EACH(memory, &segment.threads) {
		VEC_FREE(&memory->path);
		VEC_FREE(&memory->stacks);
		VEC_FREE(&memory->history.outer);
	}
	VEC_FREE(&segment.threads);
	VEC_FREE(&segment.sites);
	decoder_deinit(&segment.decoder);
}

void replay_stream(const struct stream *stream, struct modules *modules, struct console *console,
		   struct tally *tally)
{
	const Pb__Begin *begin = stream->begin;
	struct replay replay = {
		.stream = stream,
		.modules = modules,
		.sites.modules = modules,
		.hits = hits_create(stream, modules),
		.console = console,
		.tally = tally,
		.has_stacks = !begin || begin->plan->stack_bytes,
		.start_us = begin && begin->plan->monotonic_clock ? begin->time_ns / NS_PER_US : 0,
		.joined_marker = modules_marker(modules, "[joined]", "", FUNCTION_PLAIN),
		.truncated_marker = modules_marker(modules, "[truncated]", "", FUNCTION_PLAIN),
		.nowhere_marker = modules_marker(modules, "[unknown]", "", FUNCTION_PLAIN),
	};
	VEC_EACH(chunk, &stream->chunks)
		replay.total_samples += chunk->samples;
	for (size_t first = 0, end; first < stream->chunks.len; first = end) {
		const struct stream_chunk *chunks = stream->chunks.at;
		for (end = first; end < stream->chunks.len &&
				  chunks[end].lane == chunks[first].lane &&
				  chunks[end].segment == chunks[first].segment;)
			end++;
		segment_replay(&replay, chunks + first, end - first);
	}
	hits_finish(replay.hits, &tally->waits);
	sites_deinit(&replay.sites);
	VEC_FREE(&replay.path);
	VEC_FREE(&replay.unwound.inner);
	VEC_FREE(&replay.unwound.scratch);
}
