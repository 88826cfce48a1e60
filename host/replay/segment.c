#include "host/replay/segment.h"

#include "host/replay/chain_stack.h"
#include "host/replay/chunk.h"
#include "sonde/clock.h"

struct thread_memory {
	struct unwind_history history;
	struct u32_vec path; // the last item's sites, outermost first
};

struct code_sites {
	struct site as[2]; // by whether it is a return address
};

struct segment {
	struct code_book book; // first, so that its callbacks can find the rest
	struct segment_job *job;
	struct decoder decoder;
	bool has_stacks, has_scouted;
	const struct arch *kernel, *process;
	uint64_t time_ns;	      // of the item in hand
	VEC(struct module *) modules; // by region; NULL until it is needed
	VEC(struct code_sites) sites;
	VEC(struct thread_memory) threads;
	size_t named_threads; // to the receiver of the batches
	struct unwound unwound;
	struct u32_vec path;
};

void batch_destroy(struct batch *batch)
{
	VEC_FREE(&batch->threads);
	VEC_FREE(&batch->items);
	VEC_FREE(&batch->sites);
	buf_deinit(&batch->extras);
	free(batch);
}

static struct code_address address_of(struct segment *segment, uint32_t code, bool is_return)
{
	const struct decoded_code *entry = &segment->decoder.codes.at[code];
	struct module **module = &segment->modules.at[entry->region];
	if (!*module)
		*module = modules_find(segment->job->modules,
				       &segment->decoder.regions.at[entry->region]);
	return (struct code_address){ (*module)->real ? (*module)->real : *module,
				      entry->offset + (*module)->shift, is_return };
}

static struct site site_of(struct code_book *book, uint32_t code, bool is_return)
{
	struct segment *segment = (struct segment *)book;
	struct site *site = &segment->sites.at[code].as[is_return];
	if (!site->rule || site->varies)
		*site = sites_get(segment->job->sites, address_of(segment, code, is_return),
				  segment->process, segment->time_ns);
	return *site;
}

static uint32_t callee_of(struct code_book *book, uint32_t code)
{
	struct segment *segment = (struct segment *)book;
	return sites_callee(segment->job->sites, address_of(segment, code, true), segment->process);
}

static bool is_origin(struct code_book *book, uint32_t code)
{
	return sites_is_origin(address_of((struct segment *)book, code, true));
}

static void path_add_frames(struct u32_vec *path, const struct walked_frames *frames, size_t count)
{
	VEC_RESERVE(path, path->len + count);
	uint32_t *out = path->at + path->len;
	path->len += count;
	while (count--)
		*out++ = frames->at[count].location;
}

static enum stack_end path_add_user(struct segment *segment, struct decoded_thread *thread,
				    struct thread_memory *memory)
{
	struct unwound *unwound = &segment->unwound;
	struct u32_vec *path = &segment->path;
	if (sample_has_only_chain(thread))
		chain_unwind(&(struct chain_book){ &segment->book, segment->process, callee_of,
						   is_origin },
			     segment->kernel, thread, unwound);
	else
		unwind_sample(&segment->book, segment->kernel, thread, &memory->history, unwound);
	if (!segment->has_stacks) {
		path_add_frames(path, &unwound->inner,
				thread->in_kernel ? 0 : MIN(unwound->inner.len, 1));
		return STACK_TRUNCATED;
	}
	if (unwound->end == STACK_TRUNCATED)
		VEC_PUSH(path, SITE_TRUNCATED);
	if (unwound->outer) {
		path_add_frames(path, unwound->outer, unwound->outer->len);
		VEC_PUSH(path, SITE_JOINED);
	}
	path_add_frames(path, &unwound->inner, unwound->inner.len);
	return unwound->end;
}

// With no names, all of the kernel is one site, and is shown once.
static void path_add_kernel(struct segment *segment, const struct u32_vec *chain)
{
	struct u32_vec *path = &segment->path;
	for (size_t i = 0; i < chain->len; i++) {
		uint32_t site = site_of(&segment->book, chain->at[i], i + 1 < chain->len).location;
		if (!i || site != VEC_LAST(path) ||
		    !address_of(segment, chain->at[i], false).module->problem)
			VEC_PUSH(path, site);
	}
}

static enum stack_end path_make(struct segment *segment, struct decoded_thread *thread,
				struct thread_memory *memory)
{
	segment->process = thread->word_bytes == 4 && segment->kernel->narrow
				   ? segment->kernel->narrow
				   : segment->kernel;
	segment->time_ns = thread->time_us * NS_PER_US;
	segment->path.len = 0;
	// Inside exec and exit there is no user stack to lose.
	enum stack_end end =
		thread->has_user ? path_add_user(segment, thread, memory) : STACK_COMPLETE;
	segment->process = segment->kernel;
	if (thread->in_kernel)
		path_add_kernel(segment, &thread->kernel_chain);
	if (!segment->path.len)
		VEC_PUSH(&segment->path, SITE_NOWHERE);
	return end;
}

static bool chunk_load(struct segment *segment, const struct stream_chunk *chunk)
{
	struct decoder *decoder = &segment->decoder;
	if (!chunk_decode(decoder, chunk))
		return false;
	segment->kernel = arch_by_name(decoder->arch);
	while (segment->modules.len < decoder->regions.len)
		VEC_PUSH(&segment->modules, NULL);
	while (segment->sites.len < decoder->codes.len)
		VEC_PUSH(&segment->sites, { 0 });
	while (segment->threads.len < decoder->threads.len)
		VEC_PUSH(&segment->threads, { 0 });
	return segment->kernel != NULL;
}

static void segment_init(struct segment *segment, struct segment_job *job)
{
	const Pb__Begin *begin = job->modules->stream->begin;
	*segment = (struct segment){
		.book = { &segment->decoder, site_of },
		.job = job,
		.has_stacks = !begin || begin->plan->stack_bytes || begin->plan->call_chain,
	};
	decoder_init(&segment->decoder);
}

static void segment_deinit(struct segment *segment)
{
	VEC_EACH(memory, &segment->threads) {
		VEC_FREE(&memory->path);
		unwind_history_deinit(&memory->history);
	}
	VEC_FREE(&segment->threads);
	VEC_FREE(&segment->sites);
	VEC_FREE(&segment->modules);
	VEC_FREE(&segment->path);
	VEC_FREE(&segment->unwound.inner);
	VEC_FREE(&segment->unwound.scratch);
	decoder_deinit(&segment->decoder);
}

// Before the first join by a peek is believed, a pass over the whole segment finds when each
// thread is restless. It unwinds only as many items as it takes to compare the peeks.
static void segment_scout(struct segment *segment)
{
	struct segment_job *job = segment->job;
	SCOPED(segment_deinit) struct segment scout;
	segment_init(&scout, job);
	for (size_t i = 0; i < job->chunk_count && job->chunks[i].index == i &&
			   chunk_load(&scout, &job->chunks[i]);
	     i++) {
		for (struct decoded_thread *thread; (thread = decoder_next(&scout.decoder));) {
			struct thread_memory *memory =
				&scout.threads.at[thread - scout.decoder.threads.at];
			if (unwind_history_lags(&memory->history, thread))
				path_make(&scout, thread, memory);
		}
	}
	while (segment->threads.len < scout.threads.len)
		VEC_PUSH(&segment->threads, { 0 });
	for (size_t i = 0; i < scout.threads.len; i++)
		unwind_history_foresee(&segment->threads.at[i].history,
				       &scout.threads.at[i].history);
	segment->has_scouted = true;
}

static void item_add(struct segment *segment, struct decoded_thread *thread, struct batch *batch)
{
	uint32_t index = (uint32_t)(thread - segment->decoder.threads.at);
	struct thread_memory *memory = &segment->threads.at[index];
	enum stack_end end = path_make(segment, thread, memory);
	if (!segment->has_scouted && memory->history.last.joined) {
		segment_scout(segment);
		memory = &segment->threads.at[index];
		end = path_make(segment, thread, memory);
	}
	struct u32_vec path = segment->path;
	size_t kept = 0;
	for (size_t most = MIN(path.len, memory->path.len);
	     kept < most && path.at[kept] == memory->path.at[kept];)
		kept++;
	size_t fresh = path.len - kept;
	VEC_RESERVE(&batch->sites, batch->sites.len + fresh + 1);
	memcpy(batch->sites.at + batch->sites.len, path.at + kept, fresh * sizeof(*path.at));
	batch->sites.len += fresh;
	if (thread->extra.left)
		buf_put(&batch->extras, thread->extra.at, thread->extra.left);
	VEC_PUSH(&batch->items, { thread->time_us, index, thread->cpu, (uint32_t)kept,
				  (uint32_t)fresh, (uint32_t)thread->extra.left, end });
	segment->path = memory->path;
	memory->path = path;
}

static void batch_name_threads(struct batch *batch, struct segment *segment)
{
	const struct decoder *decoder = &segment->decoder;
	while (segment->named_threads < decoder->threads.len) {
		const struct decoded_thread *thread =
			&decoder->threads.at[segment->named_threads++];
		struct sample_thread named = { .pid = thread->pid, .tid = thread->tid };
		snprintf(named.name, sizeof(named.name), "%s", thread->name);
		snprintf(named.process, sizeof(named.process), "%s", thread->process);
		VEC_PUSH(&batch->threads, named);
	}
}

// A chunk depends on all the earlier ones of its segment.
void segment_unwind(struct segment_job *job)
{
	SCOPED(segment_deinit) struct segment segment;
	segment_init(&segment, job);
	bool sound = true;
	for (size_t i = 0; i < job->chunk_count; i++) {
		struct batch *batch = MEM_NEW(struct batch);
		batch->stated_samples = job->chunks[i].samples;
		sound = sound && job->chunks[i].index == i && chunk_load(&segment, &job->chunks[i]);
		if (sound) {
			batch->period_ns = segment.decoder.period_ns;
			batch_name_threads(batch, &segment);
		}
		for (struct decoded_thread *thread;
		     sound && (thread = decoder_next(&segment.decoder));)
			item_add(&segment, thread, batch);
		job->deliver(job, batch);
	}
	struct cursor last = job->chunks[job->chunk_count - 1].frame_body;
	fs_forget(&job->modules->stream->mapping, job->chunks->frame_body.at, last.at + last.left);
}
