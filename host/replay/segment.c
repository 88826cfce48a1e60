#include "host/replay/segment.h"

#include "host/replay/chain_stack.h"
#include "host/replay/chunk.h"
#include "host/unwind/code_facts.h"
#include "sonde/clock.h"

struct thread_memory {
	struct unwind_history history;
	struct u32_vec path;	  // the last item's sites, outermost first
	struct u32_vec delivered; // the same, of the last item that was delivered
	size_t delivered_in;	  // one more than the number of that item's batch
};

struct code_sites {
	struct site as[2]; // by whether it is a return address
};

struct segment {
	struct code_book book; // first, so that its callbacks can find the rest
	struct segment_job *job;
	struct decoder decoder;
	bool has_stacks;
	const struct arch *kernel, *process;
	uint64_t time_ns;	      // of the item in hand
	VEC(struct module *) modules; // by region; NULL until it is needed
	VEC(struct code_sites) sites;
	VEC(struct thread_memory) threads;
	size_t named_threads; // to the receiver of the batches
	struct unwound unwound;
	struct u32_vec path;
	struct batch_cut cut; // of the item in hand
	size_t batches;	      // that were delivered
	VEC(struct batch *) held;
};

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

static struct code_source source_of(struct code_book *book, uint32_t code, bool is_return)
{
	struct segment *segment = (struct segment *)book;
	return sites_source(address_of(segment, code, is_return), segment->time_ns);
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
		chain_unwind(&(struct chain_book){ &segment->book, segment->process, is_origin },
			     segment->kernel, thread, unwound);
	else
		unwind_sample(&segment->book, segment->kernel, thread, &memory->history, unwound);
	if (!segment->has_stacks) {
		path_add_frames(path, &unwound->frames,
				thread->in_kernel ? 0 : MIN(unwound->frames.len, 1));
		return STACK_TRUNCATED;
	}
	if (unwound->end == STACK_TRUNCATED)
		VEC_PUSH(path, SITE_TRUNCATED);
	path_add_frames(path, &unwound->frames, unwound->frames.len);
	segment->cut.cut = unwound->cut;
	segment->cut.from = (uint32_t)unwound->outer;
	segment->cut.to = (uint32_t)(path->len - unwound->own);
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
		.book = { &segment->decoder, site_of, source_of, callee_of },
		.job = job,
		.has_stacks = !begin || begin->plan->stack_bytes || begin->plan->call_chain,
	};
	decoder_init(&segment->decoder);
}

static void segment_deinit(struct segment *segment)
{
	VEC_EACH(memory, &segment->threads) {
		VEC_FREE(&memory->path);
		VEC_FREE(&memory->delivered);
		unwind_history_deinit(&memory->history);
	}
	VEC_FREE(&segment->threads);
	VEC_FREE(&segment->sites);
	VEC_FREE(&segment->modules);
	VEC_FREE(&segment->path);
	VEC_FREE(&segment->unwound.frames);
	VEC_FREE(&segment->held);
	code_facts_deinit(&segment->book.facts);
	decoder_deinit(&segment->decoder);
}

static void item_add(struct segment *segment, struct decoded_thread *thread, struct batch *batch)
{
	uint32_t index = (uint32_t)(thread - segment->decoder.threads.at);
	struct thread_memory *memory = &segment->threads.at[index];
	segment->cut = (struct batch_cut){ .item = (uint32_t)batch->items.len };
	struct batch_item item = { thread->time_us, index, thread->cpu,
				   .extra_bytes = (uint32_t)thread->extra.left,
				   .end = path_make(segment, thread, memory) };
	batch_put_path(batch, &item, &segment->path, &memory->path);
	if (thread->extra.left)
		buf_put(&batch->extras, thread->extra.at, thread->extra.left);
	if (segment->cut.cut)
		VEC_PUSH(&batch->cuts, segment->cut);
	VEC_PUSH(&batch->items, item);
}

static void sites_copy(struct u32_vec *to, const struct u32_vec *from)
{
	to->len = 0;
	VEC_EACH(site, from)
		VEC_PUSH(to, *site);
}

// From the first cut on, batches wait for the end of the segment, since all of it is evidence.
static void batch_finish(struct segment *segment, struct batch *batch)
{
	if (segment->held.len || batch->cuts.len) {
		VEC_PUSH(&segment->held, batch);
		return;
	}
	VEC_EACH(item, &batch->items) {
		struct thread_memory *memory = &segment->threads.at[item->thread];
		if (memory->delivered_in != segment->batches + 1)
			sites_copy(&memory->delivered, &memory->path);
		memory->delivered_in = segment->batches + 1;
	}
	segment->batches++;
	segment->job->deliver(segment->job, batch);
}

static void held_deliver(struct segment *segment)
{
	size_t count = segment->held.len ? segment->threads.len : 0;
	SCOPED_FREE struct batch_thread *threads = mem_zalloc(count, sizeof(*threads));
	for (size_t i = 0; i < count; i++) {
		struct thread_memory *memory = &segment->threads.at[i];
		deep_join_decide(&memory->history.watch.join, &segment->book);
		threads[i].join = &memory->history.watch.join;
		sites_copy(&threads[i].unjoined, &memory->delivered);
		sites_copy(&threads[i].joined, &memory->delivered);
	}
	for (size_t i = 0; i < segment->held.len; i++) {
		batch_join_cuts(segment->held.at[i], threads);
		segment->job->deliver(segment->job, segment->held.at[i]);
	}
	for (size_t i = 0; i < count; i++) {
		VEC_FREE(&threads[i].unjoined);
		VEC_FREE(&threads[i].joined);
	}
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
		batch_finish(&segment, batch);
	}
	held_deliver(&segment);
	struct cursor last = job->chunks[job->chunk_count - 1].frame_body;
	fs_forget(&job->modules->stream->mapping, job->chunks->frame_body.at, last.at + last.left);
}
