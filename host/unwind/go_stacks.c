#include "host/unwind/go_stacks.h"

#include "host/unwind/code_facts.h"
#include "host/unwind/frame_chain.h"

// A frame's sp, from the slot of its return address.
static uint64_t sp_of(const struct rule *rule, uint64_t return_slot)
{
	return return_slot - (uint64_t)rule->cfa.offset -
	       (uint64_t)rule->regs[rule->return_column].offset;
}

// newstack begins by copying a record of where the goroutine stands: its sp, then the return
// address of the function that needs more stack. Versions differ in how they split the copy.
static bool growing_call_find(const struct walk *first, struct decoded_thread *thread,
			      const struct walked_frames *frames, struct walked_frame *caller)
{
	struct code_book *book = first->book;
	const struct walked_frame *newstack = &frames->at[frames->len - 2];
	const struct rule *rule = book->site(book, newstack->code, true).rule;
	int32_t offset = facts_first_pair(book, newstack);
	struct word word = { 0 };
	if (offset < 0 || rule->kind != RULE_STEP)
		return false;
	uint64_t pair = sp_of(rule, VEC_LAST(frames).slot) + (uint64_t)offset;
	for (uint64_t i = 0; i < 2 && word.kind != WORD_CODE; i++)
		walk_read(first, &thread->stack, pair + i * first->arch->word_bytes, &word);
	*caller = (struct walked_frame){ .code = (uint32_t)word.value, .is_return = true };
	return word.kind == WORD_CODE;
}

// newstack also preempts goroutines, but the scheduler's time after that is not theirs.
bool go_growth_follow(const struct walk *first, struct decoded_thread *thread,
		      struct walked_frames *frames)
{
	struct code_book *book = first->book;
	struct walked_frame caller;
	if (frames->len < 3 ||
	    !facts_is_named(book, &frames->at[frames->len - 3], "runtime.copystack") ||
	    !growing_call_find(first, thread, frames, &caller))
		return false;
	struct walk cut = *first;
	struct site site = book->site(book, caller.code, true);
	cut.site = book->site(book, VEC_LAST(frames).code, true);
	cut.sp = VEC_LAST(frames).slot;
	caller.location = site.location;
	uint32_t growing = book->callee(book, caller.code);
	VEC_PUSH(frames, { .location = LOCATION_GAP });
	if (growing != LOCATION_GAP)
		VEC_PUSH(frames, { .location = growing });
	VEC_PUSH(frames, caller);
	// From Go 1.21 the system stack keeps no link to the goroutine's.
	if (site.rule->kind != RULE_ROOT && !frame_chain_follow(first, &cut, site, thread, frames))
		VEC_PUSH(frames, { .location = LOCATION_GAP });
	return true;
}

// cgocallback has a frame of the same size on both stacks. On the goroutine's, it returns to where
// the goroutine left for C, or to goexit if the thread is one of C's own.
static bool goroutine_follow(struct walk walk, struct stack_window *window,
			     struct walked_frames *frames)
{
	while (walk.site.rule->role == ROLE_GO_CALLBACK) {
		struct rule rule = *walk.site.rule;
		struct walked_frame frame;
		enum walk_end end;
		rule.kind = RULE_STEP;
		walk.site.rule = &rule;
		if (!walk_step(&walk, window, &frame, &end) ||
		    !(walk.site.rule->is_planted ||
		      facts_is_named(walk.book, &frame, "runtime.systemstack_switch")))
			return false;
		VEC_PUSH(frames, { .location = LOCATION_GAP });
		VEC_PUSH(frames, frame);
		if (walk_outward(&walk, window, frames) == WALK_ROOT)
			return true;
	}
	return false;
}

bool go_callback_follow(struct stack_cut *cut, struct decoded_thread *thread,
			struct walked_frames *frames, struct rule *storage)
{
	struct walk *walk = &cut->walk;
	size_t before = frames->len;
	bool is_whole = goroutine_follow(*walk, &thread->stack, frames);
	frames->len = is_whole ? frames->len : before;
	// Its first frame stands for the one at which the C frames end.
	cut->outer = is_whole ? frames->len - before - 2 : 0;
	cut->ends_at_switch = is_whole;

	// Its callee has saved a frame pointer that still points at the frame on the system stack.
	uint64_t word_bytes = walk->arch->word_bytes;
	struct word fp;
	if (walk->site.rule->frame_record && walk->arch->has_frame_records &&
	    walk_read(walk, &thread->stack, frames->at[cut->own - 1].slot - word_bytes, &fp) &&
	    fp.kind == WORD_ADDRESS) {
		*storage = *walk->site.rule;
		storage->kind = RULE_STEP;
		walk->site.rule = storage;
		walk->sp = sp_of(storage, fp.value + word_bytes);
		walk->regs[walk->arch->dwarf_sp] = (struct word){ WORD_ADDRESS, walk->sp };
	}
	return is_whole;
}
