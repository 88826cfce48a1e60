#include "host/unwind/unwind.h"

#include "host/unwind/sleeper.h"

// This many return addresses in the same slots show that a peek saw the same calls as the sample.
#define CONVINCING_FRAMES 3
#define OVERLAP_BYTES (8 * KIB)
#define RESTLESS_WITHIN_PEEKS 2
#define RESTLESS_FOR_PEEKS 32
#define RESTLESS_BACK_PEEKS 128

enum agreement {
	PEEK_CONTRADICTS,
	PEEK_POSSIBLE,
	PEEK_CONVINCES,
};

static enum agreement peek_agreement(const struct walk *cut, struct stack_window *peek,
				     const struct walked_frames *inner, uint64_t copy_end)
{
	size_t matched = 0;
	for (size_t i = inner->len; i--;) {
		const struct walked_frame *frame = &inner->at[i];
		struct word word;
		if ((frame->slot + OVERLAP_BYTES < copy_end && matched >= CONVINCING_FRAMES) ||
		    !walk_read(cut, peek, frame->slot, &word))
			break;
		if (word.kind == WORD_CODE && word.value == frame->code)
			matched++;
		else if (frame->slot + OVERLAP_BYTES <
			 copy_end) // an inner frame has returned since
			break;
		else
			return PEEK_CONTRADICTS;
	}
	return matched >= CONVINCING_FRAMES ? PEEK_CONVINCES : PEEK_POSSIBLE;
}

static bool peek_reaches_root(struct walk walk, struct stack_window *peek,
			      struct walked_frames *frames)
{
	frames->len = 0;
	return walk_outward(&walk, peek, frames) == WALK_ROOT;
}

static bool same_calls(const struct walked_frames *a, const struct walked_frames *b)
{
	for (size_t i = 0; i < a->len && a->len == b->len; i++)
		if (a->at[i].location != b->at[i].location)
			return false;
	return a->len == b->len;
}

// Peeks that keep step with the thread hide its changes for a while, so unrest also counts back.
static bool is_restless(struct unwind_history *history, unsigned now)
{
	const struct u32_vec *ahead = &history->unrest_ahead;
	while (history->unrest_passed < ahead->len && ahead->at[history->unrest_passed] < now)
		history->unrest_passed++;
	return (history->unrest.len && now - VEC_LAST(&history->unrest) < RESTLESS_FOR_PEEKS) ||
	       (history->unrest_passed < ahead->len &&
		ahead->at[history->unrest_passed] - now <= RESTLESS_BACK_PEEKS);
}

// A peek is read some milliseconds after its samples, so the outer frames may have changed. They
// are taken if the peek before the sample has the same; failing that, if this one shows the
// sample's own outermost calls. Where they keep changing, they could also have changed back unseen.
static bool join_by_peeks(const struct walk *cut, struct decoded_thread *thread,
			  struct unwind_history *history, struct unwound *out)
{
	unsigned now = thread->peek_count;
	if (!now)
		return false;
	struct stack_window *after = &thread->peeks[(now - 1) % 2];
	struct stack_window *before = &thread->peeks[now % 2];
	enum agreement with_after = peek_agreement(cut, after, &out->inner, thread->stack.end);
	enum agreement with_before = peek_agreement(cut, before, &out->inner, thread->stack.end);
	unsigned evidence = (unsigned)with_after << 2 | with_before;
	if (history->last.peek_count == now && history->last.evidence == evidence &&
	    history->last.sp == cut->sp && history->last.location == cut->site.location)
		return history->last.joined;

	bool joined =
		with_after != PEEK_CONTRADICTS && peek_reaches_root(*cut, after, &history->outer);
	if (joined && with_before != PEEK_CONTRADICTS &&
	    peek_reaches_root(*cut, before, &out->scratch)) {
		joined = same_calls(&history->outer, &out->scratch);
		if (!joined && history->changed_at && history->changed_at < now &&
		    now - history->changed_at <= RESTLESS_WITHIN_PEEKS)
			VEC_PUSH(&history->unrest, now);
		history->changed_at = joined ? history->changed_at : now;
	} else {
		joined &= with_after == PEEK_CONVINCES;
	}
	history->last = (__typeof__(history->last)){ now, evidence, cut->sp, cut->site.location,
						     joined && !is_restless(history, now) };
	return history->last.joined;
}

// Whether a function keeps a frame record, so that the kernel's walk did not step over its caller.
static bool keeps_frame_record(const struct arch *arch, const struct rule *rule)
{
	if (rule->kind == RULE_STACK_SWITCH || rule->frame_record)
		return true;
	return rule->kind == RULE_STEP &&
	       rule->restored >> arch->dwarf_fp & rule->restored >> rule->return_column & 1 &&
	       (rule->cfa.base == arch->dwarf_fp || arch->has_link_register) &&
	       (int64_t)rule->regs[arch->dwarf_fp].offset + arch->word_bytes ==
		       rule->regs[rule->return_column].offset;
}

// How many entries of the kernel's chain the walk has passed: one for each record below its sp.
// False if the chain does not lead to the frame at which the walk was cut.
static bool chain_position(const struct walk *first, const struct walk *cut,
			   struct decoded_thread *thread, size_t *passed)
{
	struct word link = first->regs[first->arch->dwarf_fp];
	struct word own = cut->regs[cut->arch->dwarf_fp];
	for (*passed = 0;
	     link.kind == WORD_ADDRESS && link.value >= first->sp && link.value < cut->sp;
	     ++*passed)
		if (*passed >= thread->user_chain.len ||
		    !walk_read(first, &thread->stack, link.value, &link))
			return false;
	const struct rule *rule = cut->site.rule;
	return rule->kind == RULE_STACK_SWITCH ||
	       (rule->frame_record && link.kind == WORD_ADDRESS) ||
	       (link.kind == WORD_ADDRESS && own.kind == WORD_ADDRESS && link.value == own.value);
}

// Appends what the kernel found by following frame pointers. True if that reaches the root.
static bool join_by_chain(const struct walk *first, const struct walk *cut,
			  struct decoded_thread *thread, struct unwound *out)
{
	size_t passed;
	out->scratch.len = 0;
	if (!cut->arch->has_frame_records || !chain_position(first, cut, thread, &passed))
		return false;
	struct site site = cut->site;
	for (size_t left = thread->user_chain.len - passed;
	     left && (site.rule->passes_fp || keeps_frame_record(cut->arch, site.rule)); left--) {
		if (site.rule->passes_fp)
			VEC_PUSH(&out->scratch, { .location = LOCATION_GAP });
		site = cut->book->site(cut->book, thread->user_chain.at[left - 1], true);
		VEC_PUSH(&out->scratch, { .location = site.location });
	}
	return site.rule->kind == RULE_ROOT;
}

bool unwind_history_lags(const struct unwind_history *history, const struct decoded_thread *thread)
{
	return history->last.peek_count != thread->peek_count;
}

void unwind_history_foresee(struct unwind_history *history, struct unwind_history *ahead)
{
	history->unrest_ahead = ahead->unrest;
	ahead->unrest = (struct u32_vec){ 0 };
	history->last.peek_count = 0;
}

void unwind_history_deinit(struct unwind_history *history)
{
	VEC_FREE(&history->unrest);
	VEC_FREE(&history->unrest_ahead);
	VEC_FREE(&history->outer);
	trail_deinit(&history->trail);
}

void unwind_sample(struct code_book *book, const struct arch *kernel, struct decoded_thread *thread,
		   struct unwind_history *history, struct unwound *out)
{
	struct walk first;
	out->inner.len = 0;
	out->outer = NULL;
	out->end = STACK_TRUNCATED;
	if (!walk_begin(&first, book, kernel, thread))
		return;
	struct walk walk;
	VEC_PUSH(&out->inner, { .location = first.site.location });
	enum walk_end end = trail_walk(&history->trail, &first, &walk, &thread->stack, &out->inner);
	bool gap = false;
	if (end == WALK_STUCK)
		end = sleeper_walk_on(&walk, &thread->stack, &out->inner, &gap);
	if (end == WALK_ROOT) {
		out->end = gap ? STACK_JOINED : STACK_COMPLETE;
	} else if (end == WALK_BEYOND && join_by_peeks(&walk, thread, history, out)) {
		out->end = STACK_JOINED;
		out->outer = &history->outer;
	} else if (end == WALK_BEYOND) {
		out->end =
			join_by_chain(&first, &walk, thread, out) ? STACK_JOINED : STACK_TRUNCATED;
		out->outer = out->scratch.len ? &out->scratch : NULL;
	}
}
