#include "host/replay/chain_stack.h"

// A function that keeps no frame record leaves its caller's in place, so the walk steps over that
// caller. Where calls set a link register, the kernel adds that to the chain instead.
static bool hides_its_caller(const struct arch *arch, const struct rule *rule)
{
	return !arch->has_link_register && rule->kind == RULE_STEP && !rule->frame_record &&
	       !rule->signal_frame && rule->cfa.base == arch->dwarf_sp;
}

void chain_unwind(const struct chain_book *book, const struct arch *kernel,
		  const struct decoded_thread *thread, struct unwound *out)
{
	const struct u32_vec *chain = &thread->user_chain;
	sieved_t pc = thread->regs[kernel->perf_pc];
	out->frames.len = 0;
	out->cut = 0;
	out->end = STACK_TRUNCATED;
	if (!sieved_is_code(pc))
		return;
	struct site site = book->codes->site(book->codes, sieved_code(pc), false);
	VEC_PUSH(&out->frames, { .location = site.location });
	for (size_t left = chain->len; left; left--) {
		if (hides_its_caller(book->arch, site.rule))
			VEC_PUSH(&out->frames, { .location = book->codes->callee(
							 book->codes, chain->at[left - 1]) });
		site = book->codes->site(book->codes, chain->at[left - 1], true);
		VEC_PUSH(&out->frames, { .location = site.location });
	}
	// C libraries rarely keep frame pointers, so a whole chain ends just past main.
	bool is_whole = site.rule->kind == RULE_ROOT;
	for (size_t i = 0; i < MIN(chain->len, 2) && !is_whole; i++)
		is_whole = book->is_origin(book->codes, chain->at[i]);
	out->end = is_whole ? STACK_COMPLETE : STACK_TRUNCATED;
}
