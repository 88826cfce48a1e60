#include "host/unwind/recovery.h"

#include "host/unwind/caller_search.h"
#include "host/unwind/code_facts.h"

#define REREADS_MAX 8

// Tables of assembly often leave out its subroutines, and some compilers' the end of an epilogue.
static enum walk_end walk_by_code(struct walk *walk, struct stack_window *window,
				  struct walked_frames *frames)
{
	struct walk on = *walk;
	size_t before = frames->len;
	enum walk_end end = WALK_STUCK;
	for (int i = 0; i < REREADS_MAX && end == WALK_STUCK && !on.site.rule->is_guess; i++) {
		struct walk step = on;
		struct walked_frame frame;
		step.site.rule = facts_rule_from_code(on.book, &VEC_LAST(frames));
		if (step.site.rule->is_guess ||
		    !walk_step(&step, window, &frame, &(enum walk_end){ 0 }) ||
		    facts_call_fit(on.book, &frame, &VEC_LAST(frames)) == CALL_IMPOSSIBLE)
			break;
		VEC_PUSH(frames, frame);
		on = step;
		end = walk_outward(&on, window, frames);
	}
	if (end == WALK_STUCK)
		frames->len = before;
	else
		*walk = on;
	return end;
}

// Libraries of fibers put 0, or nothing at all, where the entry function's return address would be.
// A mapping that was missed looks the same, but then the function can return, and has callers.
static bool is_fiber_entry(const struct walk *walk, struct stack_window *window,
			   const struct walked_frames *frames)
{
	uint64_t slot = walk_return_slot(walk, window);
	struct walk by_code = *walk;
	if (walk->site.rule->is_guess || !slot || walk_finds_code(walk, window, slot))
		return false;
	by_code.site.rule = facts_rule_from_code(walk->book, &VEC_LAST(frames));
	uint64_t slot_by_code =
		by_code.site.rule->is_guess ? 0 : walk_return_slot(&by_code, window);
	if ((slot_by_code && slot_by_code != slot) ||
	    !facts_calls_fit(walk->book, frames, MAX(frames->len - 1, 1)))
		return false;
	if (facts_never_returns(walk->book, &VEC_LAST(frames)))
		return true;
	while (slot < window->end && !walk_finds_code(walk, window, slot))
		slot += window->word_bytes;
	return slot_by_code && slot >= window->end;
}

enum walk_end recovery_walk_on(struct walk *walk, struct decoded_thread *thread,
			       struct walked_frames *frames, bool *searched)
{
	const struct rule *rule = walk->site.rule;
	// That is the entry of an OCaml fiber, which finds its parent by way of the heap.
	if (rule->signal_frame && rule->cfa.base == BASE_DATA)
		return WALK_ROOT;
	enum walk_end end =
		rule->cfa.load ? WALK_STUCK : walk_by_code(walk, &thread->stack, frames);
	if (end != WALK_STUCK)
		return end;
	if (is_fiber_entry(walk, &thread->stack, frames))
		return WALK_ROOT;
	*searched = caller_search(walk, thread, frames);
	return *searched ? WALK_ROOT : WALK_STUCK;
}
