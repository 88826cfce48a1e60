#include "host/unwind/unwind.h"

#include "host/unwind/frame_chain.h"
#include "host/unwind/go_stacks.h"
#include "host/unwind/recovery.h"
#include "host/unwind/sleeper.h"

void unwind_history_deinit(struct unwind_history *history)
{
	trail_deinit(&history->trail);
	deep_watch_deinit(&history->watch);
}

// The kernel's walk is of the sample's own instant, so it goes before the agent's reads.
static void beyond_follow(const struct walk *first, const struct walk *walk,
			  struct decoded_thread *thread, struct deep_watch *watch,
			  struct unwound *out)
{
	struct stack_cut cut = { *walk, out->frames.len };
	struct rule storage;
	if (frame_chain_follow(first, walk, walk->site, thread, &out->frames)) {
		out->end = STACK_JOINED;
		deep_watch_other(watch, walk->book, thread, NULL);
		return;
	}
	if (walk->site.rule->role == ROLE_GO_CALLBACK &&
	    go_callback_follow(&cut, thread, &out->frames, &storage))
		out->end = STACK_JOINED;
	out->cut = deep_watch_cut(watch, thread, &cut, &out->frames);
	out->own = cut.own;
	out->outer = cut.outer;
}

static bool begins_with_growth(struct code_book *book, const struct walked_frames *frames)
{
	const struct walked_frame *root = &VEC_LAST(frames);
	return book->site(book, root->code, root->is_return).rule->role == ROLE_GO_GROWTH;
}

void unwind_sample(struct code_book *book, const struct arch *kernel, struct decoded_thread *thread,
		   struct unwind_history *history, struct unwound *out)
{
	struct walked_frames *frames = &out->frames;
	struct walk first;
	struct walk walk;
	bool has_gap = false;
	frames->len = out->cut = 0;
	out->end = STACK_TRUNCATED;
	if (!walk_begin(&first, book, kernel, thread))
		return;
	VEC_PUSH(frames, { first.site.location, sieved_code(thread->regs[kernel->perf_pc]) });
	enum walk_end end = trail_walk(&history->trail, &first, &walk, &thread->stack, frames);
	if (end == WALK_STUCK)
		end = sleeper_walk_on(&walk, &thread->stack, frames, &has_gap);
	if (end == WALK_STUCK)
		end = recovery_walk_on(&walk, thread, frames, &has_gap);
	if (end == WALK_BEYOND) {
		beyond_follow(&first, &walk, thread, &history->watch, out);
		return;
	}
	if (end == WALK_ROOT) {
		has_gap = has_gap || (begins_with_growth(book, frames) &&
				      go_growth_follow(&first, thread, frames));
		out->end = has_gap ? STACK_JOINED : STACK_COMPLETE;
	}
	deep_watch_other(&history->watch, book, thread, out->end == STACK_COMPLETE ? frames : NULL);
}
