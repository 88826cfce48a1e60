#include "host/unwind/trail.h"

void trail_deinit(struct trail *trail)
{
	VEC_FREE(&trail->steps);
	VEC_FREE(&trail->fresh);
}

static bool is_saved(const struct rule *rule, unsigned reg)
{
	return rule->regs[reg].base == BASE_CFA && rule->regs[reg].load && !rule->regs[reg].after;
}

static bool rule_is_plain(const struct arch *arch, const struct rule *rule)
{
	const struct rule_value *sp = &rule->regs[arch->dwarf_sp];
	return !rule->signal_frame && !rule->cfa.load &&
	       (rule->cfa.base == arch->dwarf_sp || rule->cfa.base == arch->dwarf_fp) &&
	       (!(rule->restored >> arch->dwarf_sp & 1) ||
		(sp->base == BASE_CFA && !sp->load && !sp->offset)) &&
	       rule->restored >> rule->return_column & 1 && is_saved(rule, rule->return_column) &&
	       (!(rule->restored >> arch->dwarf_fp & 1) || is_saved(rule, arch->dwarf_fp));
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

enum walk_end trail_walk(struct trail *trail, struct walk *walk, struct stack_window *window,
			 struct walked_frames *frames)
{
	const struct arch *arch = walk->arch;
	size_t open = trail->steps.len;
	enum walk_end end = WALK_STUCK;
	trail->fresh.len = 0;
	while (frames->len < WALK_FRAMES_MAX) {
		const struct rule *rule = walk->site.rule;
		bool is_plain = !walk->interrupted && rule_is_plain(arch, rule);
		struct walked_frame frame;
		if (!walk_step(walk, window, &frame, &end))
			break;
		bool loads_fp = is_plain && rule->restored >> arch->dwarf_fp & 1;
		struct trail_step step = {
			.frame = frame,
			.sp = walk->sp,
			.fp = walk->regs[arch->dwarf_fp],
			.fp_slot = loads_fp ? walk->sp + (uint64_t)rule->regs[arch->dwarf_fp].offset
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
