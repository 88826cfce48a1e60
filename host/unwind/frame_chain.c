#include "host/unwind/frame_chain.h"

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
	return rule->kind == RULE_STACK_SWITCH || rule->role == ROLE_GO_GROWTH ||
	       (rule->frame_record && link.kind == WORD_ADDRESS) ||
	       (link.kind == WORD_ADDRESS && own.kind == WORD_ADDRESS && link.value == own.value);
}

bool frame_chain_follow(const struct walk *first, const struct walk *cut, struct site from,
			struct decoded_thread *thread, struct walked_frames *frames)
{
	size_t before = frames->len;
	size_t passed;
	if (!cut->arch->has_frame_records || !chain_position(first, cut, thread, &passed))
		return false;
	for (size_t left = thread->user_chain.len - passed;
	     left && (from.rule->passes_fp || keeps_frame_record(cut->arch, from.rule)); left--) {
		uint32_t code = thread->user_chain.at[left - 1];
		if (frames->len == before && cut->site.rule->role != ROLE_GO_GROWTH)
			VEC_PUSH(frames, { .location = LOCATION_GAP });
		if (from.rule->passes_fp)
			VEC_PUSH(frames, { .location = LOCATION_GAP });
		from = cut->book->site(cut->book, code, true);
		VEC_PUSH(frames, { from.location, code, true });
	}
	return from.rule->kind == RULE_ROOT;
}
