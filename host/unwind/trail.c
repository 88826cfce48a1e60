#include "host/unwind/trail.h"

void trail_deinit(struct trail *trail)
{
	VEC_FREE(&trail->steps);
	VEC_FREE(&trail->fresh);
}

static bool words_equal(struct word a, struct word b)
{
	return a.kind == b.kind && a.value == b.value;
}

static bool would_repeat(const struct trail_step *step, const struct walk *walk,
			 struct stack_window *window)
{
	sieved_t pc;
	struct word fp;
	return step->is_plain && stack_window_read(window, step->frame.slot, &pc) &&
	       pc == sieved_from_code(step->frame.code) &&
	       (!step->fp_slot ||
		(walk_read(walk, window, step->fp_slot, &fp) && words_equal(fp, step->fp)));
}

// Whether the walk, having made `step`, would go on exactly as the last one did. `*open` counts
// the old steps at which the two may yet meet.
static bool meets_trail(const struct trail *trail, size_t *open, const struct trail_step *step,
			const struct walk *walk, struct stack_window *window)
{
	const struct trail_step *old = trail->steps.at;
	while (*open && old[*open - 1].sp < step->sp)
		--*open;
	if (!*open || walk->interrupted || walk->stood_still || walk->site.varies ||
	    old[*open - 1].sp != step->sp ||
	    old[*open - 1].frame.location != step->frame.location ||
	    !words_equal(old[*open - 1].fp, step->fp))
		return false;
	for (size_t i = *open - 1; i--;) {
		if (!would_repeat(&old[i], walk, window)) {
			*open = i + 1;
			return false;
		}
	}
	return true;
}

static void trail_renew(struct trail *trail, size_t kept, struct walked_frames *frames)
{
	VEC_RESERVE(frames, frames->len + kept);
	for (size_t i = kept; i--;)
		frames->at[frames->len++] = trail->steps.at[i].frame;
	VEC_RESERVE(&trail->steps, kept + trail->fresh.len);
	trail->steps.len = kept;
	for (size_t i = trail->fresh.len; i--;)
		trail->steps.at[trail->steps.len++] = trail->fresh.at[i];
}

// Follows a plain rule, but for the registers other than sp and the frame pointer. False, with the
// walk unchanged, wherever the full step might not agree.
static inline bool step_plainly(struct walk *walk, struct stack_window *window,
				struct walked_frame *frame)
{
	const struct rule *rule = walk->site.rule;
	struct word *sp = &walk->regs[walk->arch->dwarf_sp];
	struct word base = walk->regs[rule->cfa.base];
	uint64_t cfa = base.value + (uint64_t)rule->cfa.offset;
	sieved_t pc;
	frame->slot = cfa + (uint64_t)rule->brief.return_offset;
	if (base.kind != WORD_ADDRESS || cfa <= walk->sp ||
	    !stack_window_read(window, frame->slot, &pc) || !sieved_is_code(pc))
		return false;
	struct site site = walk->book->site(walk->book, sieved_code(pc), true);
	if (site.rule->kind == RULE_NONE ||
	    (rule->is_guess && !walk_guess_holds(walk, sieved_code(pc), site)) ||
	    (rule->brief.loads_fp && !walk_read(walk, window, cfa + (uint64_t)rule->brief.fp_offset,
						&walk->regs[walk->arch->dwarf_fp])))
		return false;
	*sp = (struct word){ WORD_ADDRESS, cfa };
	walk->sp = cfa;
	walk->stood_still = false;
	walk->site = site;
	walk->code = sieved_code(pc);
	frame->location = site.location;
	frame->code = sieved_code(pc);
	frame->is_return = true;
	return true;
}

static bool is_followed(const struct arch *arch, unsigned base)
{
	return base == BASE_CFA || base == arch->dwarf_sp || base == arch->dwarf_fp;
}

static bool needs_other_registers(const struct arch *arch, const struct rule *rule)
{
	bool needs = !is_followed(arch, rule->cfa.base);
	for (uint64_t rest = rule->restored; rest; rest &= rest - 1)
		needs |= !is_followed(arch, rule->regs[__builtin_ctzll(rest)].base);
	return rule->kind == RULE_STEP && needs;
}

// In haste, only the root is a sure end, and the walk is then of no further use.
static enum walk_end trail_follow(struct trail *trail, struct walk *walk,
				  struct stack_window *window, struct walked_frames *frames,
				  bool in_haste)
{
	const struct arch *arch = walk->arch;
	size_t open = trail->steps.len;
	enum walk_end end = WALK_STUCK;
	trail->fresh.len = 0;
	for (bool knows_all = true; frames->len < WALK_FRAMES_MAX;) {
		const struct rule *rule = walk->site.rule;
		bool is_plain = !walk->interrupted && rule->brief.is_plain;
		struct walked_frame frame;
		if (in_haste && is_plain && step_plainly(walk, window, &frame))
			knows_all = false;
		else if ((!knows_all && needs_other_registers(arch, rule)) ||
			 !walk_step(walk, window, &frame, &end))
			break;
		struct trail_step step = {
			.frame = frame,
			.sp = walk->sp,
			.fp = walk->regs[arch->dwarf_fp],
			.fp_slot = is_plain && rule->brief.loads_fp
					   ? walk->sp + (uint64_t)rule->brief.fp_offset
					   : 0,
			.is_plain = is_plain && !walk->site.varies,
		};
		VEC_PUSH(frames, frame);
		VEC_PUSH(&trail->fresh, step);
		if (meets_trail(trail, &open, &step, walk, window)) {
			trail_renew(trail, open - 1, frames);
			return WALK_ROOT;
		}
	}
	if (end == WALK_ROOT)
		trail_renew(trail, 0, frames);
	return end;
}

enum walk_end trail_walk(struct trail *trail, const struct walk *first, struct walk *walk,
			 struct stack_window *window, struct walked_frames *frames)
{
	size_t before = frames->len;
	*walk = *first;
	enum walk_end end = trail_follow(trail, walk, window, frames, !trail->fell_short);
	if (end != WALK_ROOT && !trail->fell_short) {
		frames->len = before;
		*walk = *first;
		end = trail_follow(trail, walk, window, frames, false);
	}
	trail->fell_short = end != WALK_ROOT;
	return end;
}
