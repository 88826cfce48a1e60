#include "host/unwind/sleeper.h"

// A leaf's return address is only in its register. Its caller's frame begins with a record, as GCC
// lays out the C library, and that leads to the caller after.
static bool leaf_pass(struct walk *walk, struct stack_window *window, struct walked_frames *frames)
{
	const struct arch *arch = walk->arch;
	const struct rule *rule = walk->site.rule;
	uint64_t record = walk->sp + (uint64_t)rule->cfa.offset;
	struct word next;
	struct word pc;
	if (!arch->has_link_register || !arch->has_frame_records || frames->len != 1 ||
	    rule->cfa.base != arch->dwarf_sp ||
	    walk->regs[arch->dwarf_return].kind != WORD_UNKNOWN ||
	    walk->regs[arch->dwarf_fp].kind != WORD_UNKNOWN ||
	    !walk_read(walk, window, record, &next) || next.kind != WORD_ADDRESS ||
	    !walk_read(walk, window, record + arch->word_bytes, &pc) || pc.kind != WORD_CODE)
		return false;
	struct walk beyond = *walk;
	beyond.regs[arch->dwarf_sp] = beyond.regs[arch->dwarf_fp] = next;
	beyond.sp = next.value;
	beyond.interrupted = false;
	beyond.code = (uint32_t)pc.value;
	beyond.site = walk->book->site(walk->book, (uint32_t)pc.value, true);
	VEC_PUSH(frames, { .location = LOCATION_GAP });
	VEC_PUSH(frames, { .location = beyond.site.location });
	if (walk_outward(&beyond, window, frames) == WALK_ROOT)
		return true;
	frames->len = 1;
	return false;
}

enum walk_end sleeper_walk_on(struct walk *walk, struct stack_window *window,
			      struct walked_frames *frames, bool *gap)
{
	const struct rule *rule = walk->site.rule;
	if (rule->kind != RULE_STEP)
		return WALK_STUCK;
	if (rule->is_measured && walk->regs[rule->cfa.base].kind == WORD_UNKNOWN) {
		// Each such frame has saved its caller's frame pointer, so once is enough.
		walk->regs[rule->cfa.base] =
			(struct word){ WORD_ADDRESS, walk->sp + rule->frame_bytes };
		return walk_outward(walk, window, frames);
	}
	*gap = leaf_pass(walk, window, frames);
	return *gap ? WALK_ROOT : WALK_STUCK;
}
