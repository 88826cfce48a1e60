#include "host/unwind/caller_search.h"

#include "host/unwind/code_facts.h"

// Generated code has small frames, while assembly's may fill the copy.
#define GENERATED_FRAME_BYTES 512
#define GENERATED_RIVALS_BYTES (4 * KIB)
#define GENERATED_START_ALIGNMENT 64
#define SAVED_REGISTERS_MAX 6
#define TRIES_MAX 64

struct search {
	const struct walk *walk;
	struct stack_window *window;
	struct walked_frames *frames;
	size_t own; // how many of the frames there were
	bool skips; // the frames that lie on another stack
	bool is_generated;
	bool may_have_passed; // the true caller, since a guess could be neither proved nor refuted
	unsigned tries;
};

// Appends the frames that follow from a guess at the rule, and says whether they prove it.
static bool rule_prove(struct search *search, const struct rule *rule)
{
	struct walked_frames *frames = search->frames;
	struct walk walk = *search->walk;
	walk.site.rule = rule;
	frames->len = search->own;
	search->tries++;
	enum walk_end end = walk_outward(&walk, search->window, frames);
	bool is_open = end == WALK_STUCK && walk_may_stop_at(walk.site.rule);
	bool fits = (end == WALK_ROOT || is_open) && frames->len > search->own + !is_open &&
		    facts_calls_fit(walk.book, frames, search->own + search->skips);
	search->may_have_passed |= fits && is_open;
	return fits && !is_open;
}

static bool guess_prove(struct search *search, struct rule rule, uint64_t cfa)
{
	const struct walk *walk = search->walk;
	rule.cfa = (struct rule_value){ walk->arch->dwarf_sp, .offset = (int32_t)(cfa - walk->sp) };
	return rule_prove(search, &rule);
}

// The rule says that the caller's sp is in the frame, but below sp, or at a place that depends on
// data. The copy usually has that pointer too. Gives how many were proved, up to 2.
static unsigned saved_sp_search(struct search *search)
{
	const struct rule *rule = search->walk->site.rule;
	struct stack_window *window = search->window;
	int64_t slot_offset = rule->regs[rule->return_column].offset;
	uint64_t found = 0;
	struct word word;
	for (uint64_t at = search->walk->sp; walk_read(search->walk, window, at, &word);
	     at += window->word_bytes) {
		uint64_t cfa = word.value + (uint64_t)rule->cfa.after;
		if (word.kind != WORD_ADDRESS || cfa == found ||
		    !walk_finds_code(search->walk, window, cfa + (uint64_t)slot_offset))
			continue;
		if (search->tries > TRIES_MAX)
			return 2;
		if (!guess_prove(search, *rule, cfa))
			continue;
		if (found)
			return 2;
		found = cfa;
	}
	return found && guess_prove(search, *rule, found);
}

// The frame pointer, which a caller may need, is in its register or among the first that were
// pushed. One from further out would skip callers, so the lowest that serves is taken.
static bool return_slot_prove(struct search *search, uint64_t slot)
{
	const struct walk *walk = search->walk;
	int32_t word_bytes = (int32_t)walk->arch->word_bytes;
	struct rule rule = arch_entry_rule(walk->arch);
	struct rule best = rule;
	uint64_t lowest = UINT64_MAX;
	bool proved = false;
	for (int32_t pushed = 0; pushed <= SAVED_REGISTERS_MAX; pushed++) {
		struct word fp = walk->regs[walk->arch->dwarf_fp];
		if (pushed) {
			rule_saved_at(&rule, walk->arch->dwarf_fp, -(1 + pushed) * word_bytes);
			if (!walk_read(walk, search->window, slot - (uint64_t)(pushed * word_bytes),
				       &fp))
				break;
		}
		uint64_t value = fp.kind == WORD_ADDRESS && fp.value > slot ? fp.value : UINT64_MAX;
		if ((pushed && value >= lowest) ||
		    !guess_prove(search, rule, slot + (uint64_t)word_bytes))
			continue;
		proved = true;
		lowest = value;
		best = rule;
	}
	return proved && guess_prove(search, best, slot + (uint64_t)word_bytes);
}

static bool starts_thread(struct code_book *book, const struct walked_frame *frame)
{
	return facts_is_named(book, frame, "__libc_start_") ||
	       facts_is_named(book, frame, "start_thread");
}

// If the return address that was proved is stale, the true one is among those that it led to. A
// rival is one that fits the frame as well as it fits its own callee.
static bool has_rival(const struct search *search)
{
	struct code_book *book = search->walk->book;
	const struct walked_frame *found = &search->frames->at[search->own];
	uint64_t reach = search->is_generated ? GENERATED_RIVALS_BYTES : UINT64_MAX;
	for (const struct walked_frame *outer = found + 1;
	     outer < &VEC_LAST(search->frames) && outer->slot - found->slot < reach &&
	     !starts_thread(book, outer);
	     outer++)
		if (facts_call_fit(book, outer, found - 1) >=
		    facts_call_fit(book, outer, outer - 1))
			return true;
	return false;
}

// The call that left this stack does not lead to the frame that came back to it.
static enum call_fit candidate_fit(const struct search *search, const struct walked_frame *caller)
{
	struct code_book *book = search->walk->book;
	if (!facts_follows_call(book, caller))
		return CALL_IMPOSSIBLE;
	return search->skips ? CALL_CERTAIN
			     : facts_call_fit(book, caller, &search->frames->at[search->own - 1]);
}

// No call there can be read. An address with this alignment is rather where a function starts.
static bool may_return_to_generated(struct code_book *book, uint32_t code)
{
	return book->source(book, code, true).is_generated &&
	       book->decoder->codes.at[code].offset % GENERATED_START_ALIGNMENT;
}

// The nearest return address that can be proved. It must have no rival, unless its call is certain
// and no pointer leads to the frame's function.
static bool return_address_search(struct search *search)
{
	const struct walk *walk = search->walk;
	struct code_book *book = walk->book;
	uint64_t reach = search->is_generated || search->skips ? GENERATED_FRAME_BYTES : UINT64_MAX;
	struct word word;
	for (uint64_t at = walk->sp; at - walk->sp < reach && !walk->arch->has_link_register &&
				     walk_read(walk, search->window, at, &word);
	     at += walk->arch->word_bytes) {
		if (word.kind != WORD_CODE)
			continue;
		struct walked_frame caller = { .code = (uint32_t)word.value, .is_return = true };
		search->may_have_passed |= may_return_to_generated(book, caller.code);
		if (search->tries > TRIES_MAX || (search->is_generated && search->may_have_passed))
			return false;
		enum call_fit fit = candidate_fit(search, &caller);
		if (fit == CALL_IMPOSSIBLE || (search->may_have_passed && fit != CALL_CERTAIN) ||
		    !return_slot_prove(search, at))
			continue;
		bool is_sure = fit == CALL_CERTAIN &&
			       (search->skips ||
				!facts_is_pointed_to(book, &search->frames->at[search->own - 1]));
		if (is_sure || (!starts_thread(book, &caller) && !has_rival(search)))
			return true;
		search->may_have_passed = true;
	}
	return false;
}

// The kernel's walk of frame pointers may lead from one frame to the other by way of another stack.
// It passes over the first if that one's callee keeps no frame record.
static void skipped_frames_add(struct code_book *book, const struct u32_vec *chain,
			       struct walked_frames *frames, size_t at)
{
	size_t inner = chain->len;
	while (inner && chain->at[inner - 1] != frames->at[at - 2].code)
		inner--;
	size_t outer = inner ? inner - 1 : 0;
	while (outer && chain->at[outer - 1] != frames->at[at].code &&
	       chain->at[outer - 1] != frames->at[at + 1].code)
		outer--;
	for (size_t i = outer; outer && i + 1 < inner; i++)
		walked_frames_insert(
			frames, at,
			(struct walked_frame){ book->site(book, chain->at[i], true).location,
					       chain->at[i], true });
}

// OCaml runs C on the thread's own stack, just below the frame that left it for OCaml's. Its
// tables lead back to that other stack, which no sample has.
static bool calls_from_ocaml(const struct walk *walk, const struct walked_frame *frame)
{
	const struct rule *rule = walk->site.rule;
	return rule->kind == RULE_STEP && !rule->is_guess &&
	       (rule->cfa.load || (rule->cfa.base != walk->arch->dwarf_sp &&
				   rule->cfa.base != walk->arch->dwarf_fp)) &&
	       facts_is_named(walk->book, frame, "caml");
}

static bool caller_find(struct search *search)
{
	const struct rule *rule = search->walk->site.rule;
	if (search->skips)
		return return_address_search(search);
	if (rule->kind == RULE_NONE || rule->is_guess) {
		const struct rule *read =
			facts_rule_from_code(search->walk->book, &VEC_LAST(search->frames));
		return (read->kind == RULE_STEP && rule_prove(search, read)) ||
		       return_address_search(search);
	}
	if (!rule->cfa.load || rule->signal_frame)
		return false;
	unsigned proved = saved_sp_search(search);
	return proved ? proved == 1 : return_address_search(search);
}

bool caller_search(const struct walk *walk, struct decoded_thread *thread,
		   struct walked_frames *frames)
{
	const struct walked_frame *own = &VEC_LAST(frames);
	struct search search = {
		walk,
		&thread->stack,
		frames,
		frames->len,
		calls_from_ocaml(walk, own),
		walk->book->source(walk->book, own->code, own->is_return).is_generated
	};
	// A frame that does not fit its callee came from a wrong step.
	if (!facts_calls_fit(walk->book, frames, MAX(frames->len - 1, 1)) ||
	    !caller_find(&search)) {
		frames->len = search.own;
		return false;
	}
	walked_frames_insert(frames, search.own, (struct walked_frame){ .location = LOCATION_GAP });
	if (search.skips)
		skipped_frames_add(walk->book, &thread->user_chain, frames, search.own + 1);
	return true;
}
