#include "host/unwind/deep_watch.h"

#include "host/unwind/code_facts.h"
#include "proto/extra.h"
#include "sonde/clock.h"

#define RUN_GAP_PERIODS 2

void deep_watch_deinit(struct deep_watch *watch)
{
	deep_join_deinit(&watch->join);
	VEC_FREE(&watch->frames);
}

static uint32_t event_of(const struct decoded_thread *thread)
{
	struct extra extra;
	struct extra_count others[EXTRA_OTHERS_MAX];
	return !thread->extra.left			    ? EXTRA_CPU_TIME
	       : extra_parse(thread->extra, &extra, others) ? extra.event
							    : EXTRA_PLANNED;
}

// Whether a sample's copy has something else where the last read showed a return address.
static bool is_overwritten(const struct deep_watch *watch, struct stack_window *copy)
{
	const struct stack_tree *tree = &watch->join.tree;
	sieved_t word;
	for (uint32_t node = watch->unconfirmed; node; node = tree->nodes.at[node].parent) {
		const struct walked_frame *frame = &tree->nodes.at[node].frame;
		if (frame->slot >= watch->unconfirmed_start &&
		    stack_window_read(copy, frame->slot, &word) &&
		    word != sieved_from_code(frame->code))
			return true;
	}
	return false;
}

// Frames stay in memory after they return. A read counts if the thread is still deep at its next
// sample, or if what it does instead would have shown in the read. True if the item has a new read.
static bool item_begin(struct deep_watch *watch, struct decoded_thread *thread, uint32_t event,
		       bool is_cut)
{
	struct stack_tree *tree = &watch->join.tree;
	if (watch->unconfirmed && event <= EXTRA_CYCLES) {
		struct sighting *seen = &tree->nodes.at[watch->unconfirmed].seen;
		bool counts = is_cut || is_overwritten(watch, &thread->stack);
		seen->weight += counts;
		seen->deep_weight += counts;
		seen->openings += counts && watch->unconfirmed_opens;
		watch->unconfirmed = 0;
	}
	watch->items++;
	if (watch->reads == thread->peek_count)
		return false;
	watch->reads = thread->peek_count;
	watch->read_item = watch->items;
	watch->read_is_of_sleeper = extra_is_wait_stack(event);
	return true;
}

// False unless the read has the sample's own return addresses, as far as it covers them, and leads
// on from them by calls that can be made. If those lead to code that no rule gets past, they are
// still callers, and rivals of any others.
static bool read_follow(struct deep_watch *watch, struct decoded_thread *thread,
			const struct stack_cut *cut, const struct walked_frames *own,
			bool *is_rootless)
{
	struct walked_frames *frames = &watch->frames;
	struct walk walk = cut->walk;
	sieved_t word;
	walk.beyond = &thread->peeks[(thread->peek_count - 1) % 2];
	for (size_t i = 0; i < cut->own; i++)
		if (stack_window_read(walk.beyond, own->at[i].slot, &word) &&
		    word != sieved_from_code(own->at[i].code))
			return false;
	VEC_RESERVE(frames, cut->own);
	memcpy(frames->at, own->at, cut->own * sizeof(*own->at));
	frames->len = cut->own;
	enum walk_end end = walk_outward(&walk, &thread->stack, frames);
	*is_rootless =
		cut->ends_at_switch ? walk.site.rule->kind != RULE_STACK_SWITCH : end != WALK_ROOT;
	return (!*is_rootless || (frames->len > cut->own && walk_may_stop_at(walk.site.rule))) &&
	       facts_calls_fit(walk.book, frames, cut->own);
}

uint32_t deep_watch_cut(struct deep_watch *watch, struct decoded_thread *thread,
			const struct stack_cut *cut, const struct walked_frames *frames)
{
	struct code_book *book = cut->walk.book;
	struct stack_tree *tree = &watch->join.tree;
	uint32_t event = event_of(thread);
	bool has_read = item_begin(watch, thread, event, true);
	if (event <= EXTRA_CYCLES) {
		watch->unconfirmed_opens = thread->time_us >= watch->deep_until_us;
		watch->deep_until_us =
			thread->time_us + RUN_GAP_PERIODS * book->decoder->period_ns / NS_PER_US;
	}
	uint64_t slot = walk_return_slot(&cut->walk, &thread->stack);
	if (!slot)
		return 0;
	uint32_t base = stack_tree_add(tree, book, STACK_TREE_ROOT,
				       frames->at + frames->len - cut->outer, cut->outer, true);
	bool sleeps = watch->read_is_of_sleeper && extra_is_wait_stack(event);
	bool is_rootless;
	if ((has_read || sleeps) && read_follow(watch, thread, cut, frames, &is_rootless)) {
		// A sleeping thread stands still, so a read of all of its stack is exact. Only
		// samples of time fall as evenly as the reads do; other events may all come from
		// one caller.
		uint64_t start = thread->peeks[(thread->peek_count - 1) % 2].start;
		bool is_exact = sleeps && start <= thread->stack.start;
		uint32_t node = stack_tree_add(tree, book, base, watch->frames.at,
					       watch->frames.len, false);
		sighting_add(&tree->nodes.at[node].seen,
			     (struct sighting){ is_exact ? DEEP_JOIN_SIGHTINGS : 0, 1, is_exact,
						watch->reads, watch->reads, watch->read_item,
						is_rootless, is_exact ? DEEP_JOIN_SIGHTINGS : 0 });
		if (event <= EXTRA_CYCLES) {
			watch->unconfirmed = node;
			watch->unconfirmed_start = start;
		}
	}
	return deep_join_add_cut(&watch->join, book,
				 (struct deep_cut){ slot, .base = base, .reads = watch->reads,
						    .item = watch->items },
				 frames->at, cut->own);
}

void deep_watch_other(struct deep_watch *watch, struct code_book *book,
		      struct decoded_thread *thread, const struct walked_frames *complete)
{
	struct stack_tree *tree = &watch->join.tree;
	if (!watch->join.cuts.len) { // as for most threads
		watch->reads = thread->peek_count;
		return;
	}
	uint32_t event = event_of(thread);
	item_begin(watch, thread, event, false);
	if (event <= EXTRA_CYCLES)
		watch->deep_until_us = 0;
	// A stack that was copied from outside may be torn.
	if (!complete || !(extra_is_sample(event) || event == EXTRA_SWITCH_STACK))
		return;
	uint32_t node =
		stack_tree_add(tree, book, STACK_TREE_ROOT, complete->at, complete->len, false);
	sighting_add(&tree->nodes.at[node].seen,
		     (struct sighting){ DEEP_JOIN_SIGHTINGS, 0, true, watch->reads, watch->reads,
					watch->items });
}
