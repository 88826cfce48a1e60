#include "host/unwind/walk.h"

#include "host/unwind/code_facts.h"

#define STACK_SWITCHES_MAX 16

bool walk_begin(struct walk *walk, struct code_book *book, const struct arch *kernel,
		const struct decoded_thread *thread)
{
	const struct arch *arch = thread->word_bytes == kernel->word_bytes  ? kernel
				  : thread->word_bytes < kernel->word_bytes ? kernel->narrow
									    : kernel->wide;
	sieved_t pc = thread->regs[kernel->perf_pc];
	if (!arch || !sieved_is_code(pc))
		return false;
	*walk = (struct walk){
		.book = book, .arch = arch, .sp = thread->stack.start, .interrupted = true
	};
	for (unsigned reg = 0; reg < arch->dwarf_regs; reg++)
		walk->regs[reg] = word_decode(
			book->decoder,
			thread->regs[arch->perf_of_dwarf ? arch->perf_of_dwarf[reg] : reg],
			walk->sp, thread->word_bytes);
	walk->regs[arch->dwarf_sp] = (struct word){ WORD_ADDRESS, walk->sp };
	walk->code = sieved_code(pc);
	walk->site = book->site(book, walk->code, false);
	return true;
}

enum reading {
	READ_OK,
	READ_BEYOND,
	READ_POPPED,
};

struct step {
	const struct walk *walk;
	struct stack_window *window;
	struct word cfa;
	uint64_t last_slot;
};

static inline enum reading value_of(struct step *step, const struct rule_value *rule,
				    struct word *out)
{
	struct word word = rule->base == BASE_CFA    ? step->cfa
			   : rule->base == BASE_DATA ? (struct word){ WORD_UNKNOWN, 0 }
						     : step->walk->regs[rule->base];
	step->last_slot = 0;
	if (word.kind != WORD_ADDRESS) {
		*out = rule->load || rule->offset ? (struct word){ WORD_UNKNOWN, 0 } : word;
		return READ_OK;
	}
	word.value += (uint64_t)rule->offset;
	if (rule->load) {
		step->last_slot = word.value;
		// An epilogue's table still lists the registers that it has already popped.
		if (word.value < step->walk->sp && step->walk->interrupted)
			return READ_POPPED;
		if (!walk_read(step->walk, step->window, word.value, &word))
			return READ_BEYOND;
		word.value += word.kind == WORD_ADDRESS ? (uint64_t)rule->after : 0;
	}
	*out = word;
	return READ_OK;
}

// Callers lie further up the same stack, unless a signal moved to another. That bounds any rule.
static bool moves_outward(const struct walk *walk, const struct rule *rule, uint64_t sp)
{
	if (rule->signal_frame)
		return walk->stack_switches < STACK_SWITCHES_MAX;
	// On ppc64 a function may call with no frame of its own, as glibc's does into the vDSO.
	bool may_stand = walk->interrupted || (walk->arch->has_back_chain && !rule->cfa.offset &&
					       !rule->cfa.load && !walk->stood_still);
	return sp > walk->sp || (sp == walk->sp && may_stand);
}

bool walk_guess_holds(const struct walk *walk, uint32_t code, struct site site)
{
	struct walked_frame caller = { site.location, code, true };
	struct walked_frame callee = { walk->site.location, walk->code, !walk->interrupted };
	return site.rule->is_guess || !facts_follows_direct_call(walk->book, &caller) ||
	       facts_call_fit(walk->book, &caller, &callee) != CALL_IMPOSSIBLE;
}

bool walk_step(struct walk *walk, struct stack_window *window, struct walked_frame *frame,
	       enum walk_end *end)
{
	const struct rule *rule = walk->site.rule;
	unsigned sp_reg = walk->arch->dwarf_sp;
	struct step step = { walk, window };
	struct word values[DWARF_REGS];
	uint64_t found = 0;
	*end = rule->kind == RULE_ROOT	 ? WALK_ROOT
	       : rule->kind == RULE_NONE ? WALK_STUCK
					 : WALK_BEYOND;
	if (rule->kind != RULE_STEP || value_of(&step, &rule->cfa, &step.cfa) == READ_BEYOND)
		return false;
	frame->slot = 0;
	for (uint64_t rest = rule->restored; rest; rest &= rest - 1) {
		unsigned reg = (unsigned)__builtin_ctzll(rest);
		enum reading reading = value_of(&step, &rule->regs[reg], &values[reg]);
		if (reading == READ_BEYOND)
			return false;
		found |= (uint64_t)(reading == READ_OK) << reg;
		if (reg == rule->return_column && reading == READ_OK)
			frame->slot = step.last_slot;
	}
	bool has_return = found >> rule->return_column & 1;
	struct word pc = has_return ? values[rule->return_column] : walk->regs[rule->return_column];
	struct word sp = found >> sp_reg & 1 ? values[sp_reg] : step.cfa;
	*end = WALK_STUCK;
	// A frame that made a call has overwritten its link register.
	if (pc.kind != WORD_CODE || sp.kind != WORD_ADDRESS ||
	    (!has_return && !walk->interrupted) || !moves_outward(walk, rule, sp.value))
		return false;
	struct site site = walk->book->site(walk->book, (uint32_t)pc.value, !rule->signal_frame);
	if (rule->is_guess && !walk_guess_holds(walk, (uint32_t)pc.value, site))
		return false;

	for (; found; found &= found - 1)
		walk->regs[__builtin_ctzll(found)] = values[__builtin_ctzll(found)];
	walk->regs[sp_reg] = sp;
	walk->stood_still = sp.value == walk->sp && !walk->interrupted;
	walk->sp = sp.value;
	walk->interrupted = rule->signal_frame;
	walk->stack_switches += rule->signal_frame;
	walk->site = site;
	walk->code = (uint32_t)pc.value;
	frame->location = walk->site.location;
	frame->code = (uint32_t)pc.value;
	frame->is_return = !rule->signal_frame;
	return true;
}

uint64_t walk_return_slot(const struct walk *walk, struct stack_window *window)
{
	const struct rule *rule = walk->site.rule;
	struct step step = { walk, window };
	struct word ignored;
	if (rule->kind != RULE_STEP || !(rule->restored >> rule->return_column & 1) ||
	    value_of(&step, &rule->cfa, &step.cfa) != READ_OK ||
	    value_of(&step, &rule->regs[rule->return_column], &ignored) == READ_POPPED)
		return 0;
	return step.last_slot;
}

void walked_frames_insert(struct walked_frames *frames, size_t at, struct walked_frame frame)
{
	VEC_PUSH(frames, frame);
	memmove(frames->at + at + 1, frames->at + at, (frames->len - 1 - at) * sizeof(frame));
	frames->at[at] = frame;
}

enum walk_end walk_outward(struct walk *walk, struct stack_window *window,
			   struct walked_frames *frames)
{
	struct walked_frame frame;
	enum walk_end end = WALK_STUCK;
	while (frames->len < WALK_FRAMES_MAX && walk_step(walk, window, &frame, &end))
		VEC_PUSH(frames, frame);
	return end;
}
