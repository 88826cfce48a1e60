#include "host/unwind/code_prologue.h"

#define FUNCTION_MAX_BYTES 16384
#define LEAD_IN_BYTES 32
// A function may have a prologue on each of several ways.
#define PROLOGUES_TRIED 3
#define ARM_ARGUMENT_BYTES 16

// On 32-bit Arm only variable arguments go before the link register. What lowers sp further there
// is one of the constants that end the function before.
static bool begins_frame(const struct effect *effect, const struct arch *arch)
{
	int64_t least = arch->has_thumb ? -ARM_ARGUMENT_BYTES : INT64_MIN;
	for (unsigned i = 0; i < effect->count; i++) {
		const struct change *change = &effect->changes[i];
		if (change->kind == CHANGE_ADD && change->reg == arch->dwarf_sp &&
		    change->base == arch->dwarf_sp && change->offset < 0 && change->offset >= least)
			return true;
	}
	return false;
}

static bool saves_link(const struct effect *effect, const struct arch *arch)
{
	for (unsigned i = 0; i < effect->count; i++) {
		const struct change *change = &effect->changes[i];
		if (change->kind == CHANGE_STORE && change->reg == arch->dwarf_return &&
		    change->base == arch->dwarf_sp)
			return true;
	}
	return false;
}

// Whether a way has made an aligned frame, and saved the link register where the ABI lets it.
static bool has_whole_frame(const struct code_path *path, const struct arch *arch)
{
	struct rule rule;
	return path->slots[KEPT_LINK].base == arch->dwarf_sp &&
	       path->slots[KEPT_LINK].offset < arch->cfa_bias &&
	       code_path_rule_from_entry(path, arch, true, false, &rule) &&
	       rule.kind == RULE_STEP && rule.cfa.offset > 0 &&
	       (rule.cfa.base != arch->dwarf_sp || rule.cfa.offset % arch->stack_alignment == 0);
}

// A large frame is made in steps, and variable arguments are pushed before it.
static uint64_t lead_in(struct code_reader *reader, uint64_t start, unsigned step)
{
	for (uint64_t from = start - step; start - from <= LEAD_IN_BYTES && reader->steps_left;
	     from -= step) {
		struct effect effect;
		code_search_step(reader, from, &effect);
		if (!begins_frame(&effect, reader->arch))
			continue;
		while (effect.flow == FLOW_NEXT && effect.next < start && reader->steps_left)
			code_search_step(reader, effect.next, &effect);
		if (effect.flow == FLOW_NEXT && effect.next == start)
			start = from;
	}
	return start;
}

bool code_prologue_find(struct code_reader *reader, uint64_t address, struct code_search *search,
			struct code_path *path)
{
	const struct arch *arch = reader->arch;
	unsigned step = arch->has_thumb && !(address & 1) ? 4 : arch->code_alignment;
	const struct code_span *span = code_spans_find(&reader->binary->spans, address - 2);
	uint64_t end = span ? span->end : address + FUNCTION_MAX_BYTES;
	unsigned saves = 0;
	for (uint64_t at = address - step; address - at < FUNCTION_MAX_BYTES && reader->steps_left;
	     at -= step) {
		struct effect effect;
		code_search_step(reader, at, &effect);
		bool is_save = saves_link(&effect, arch);
		if (is_save && ++saves > PROLOGUES_TRIED)
			return false;
		if (!is_save && !(saves && begins_frame(&effect, arch)))
			continue;
		*search = (struct code_search){ reader, address, true, lead_in(reader, at, step),
						end };
		bool reached = code_search_run(search, search->start, path);
		if (!reached) // the call may be in a case of a switch
			*path = search->computed;
		if ((reached || (saves == 1 && path->at)) && has_whole_frame(path, arch))
			return true;
	}
	return false;
}
