#include "host/unwind/code_search.h"

#define SEARCH_STEPS 20000
#define CALL_DEPTH_MAX 4

void code_search_step(struct code_reader *reader, uint64_t address, struct effect *effect)
{
	if (!reader->disassembler.file)
		disassembler_init(&reader->disassembler, &reader->binary->file, false);
	reader->steps_left--;
	effect_at(&reader->disassembler, address, effect);
}

// The code of these may be in another file, or too tangled to tell.
static bool is_known_fatal(const struct binary *binary, uint64_t address)
{
	static const char *const names[] = {
		"abort",
		"__libc_fatal",
		"__fortify_fail",
		"__chk_fail",
		"exit",
		"_exit",
		"_Exit",
		"__stack_chk_fail",
		"__assert_fail",
		"longjmp",
		"_longjmp",
		"siglongjmp",
		"__longjmp_chk",
		"pthread_exit",
		"err",
		"errx",
		"__cxa_throw",
		"__cxa_rethrow",
		"_Unwind_Resume",
		"__libc_start_main",
	};
	const char *found = binary_function(binary, address).name;
	size_t len = found ? strcspn(found, "@") : 0;
	ARRAY_EACH(name, names)
		if (found && len == strlen(*name) && str_starts(found, *name))
			return true;
	return false;
}

// What follows a call that never returns is another function.
static bool callee_returns(struct code_reader *reader, uint64_t callee, unsigned depth)
{
	if (!callee || depth == CALL_DEPTH_MAX || map_get(&reader->callees, callee, 0))
		return map_get(&reader->callees, callee, 0) != ANSWER_NO;
	struct code_search search = { .reader = reader, .end = UINT64_MAX, .depth = depth + 1 };
	struct code_path path;
	map_claim(&reader->callees, callee, 0)->value = ANSWER_YES;
	if (!is_known_fatal(reader->binary, callee) &&
	    (code_search_run(&search, callee, &path) || search.unsure)) {
		if (search.popped)
			map_claim(&reader->popped, callee, 0)->value = search.popped;
		return true;
	}
	map_claim(&reader->callees, callee, 0)->value = ANSWER_NO;
	return false;
}

bool code_search_returns(struct code_reader *reader, uint64_t callee)
{
	return callee_returns(reader, callee, 0);
}

static void computed_note(struct code_search *search, const struct code_path *path)
{
	unsigned sp = search->reader->arch->dwarf_sp;
	search->unsure = true;
	if (!search->computed.at || path->regs[sp].offset < search->computed.regs[sp].offset)
		search->computed = *path;
}

VEC_DECLARE(code_paths, struct code_path);

static void way_add(struct code_paths *ways, const struct code_path *path, uint64_t at)
{
	VEC_RESERVE(ways, ways->len + 1);
	ways->at[ways->len] = *path;
	ways->at[ways->len++].at = at;
}

// Follows one way until it ends or joins another, and notes where others leave it.
static bool way_follow(struct code_search *search, struct code_path *path, struct map *seen,
		       struct code_paths *ways)
{
	struct code_reader *reader = search->reader;
	struct effect effect;
	while (path->at >= search->start && path->at < search->end &&
	       !map_claim(seen, path->at, 0)->value++) {
		if (seen->len > SEARCH_STEPS || !reader->steps_left) {
			search->unsure = true;
			return false;
		}
		code_search_step(reader, path->at, &effect);
		if (search->goal &&
		    (search->after_call ? effect.flow == FLOW_CALL && effect.next == search->goal
					: path->at == search->goal))
			return true;
		if (effect.skip)
			way_add(ways, path, effect.skip);
		if (effect.flow == FLOW_COMPUTED)
			computed_note(search, path);
		code_path_apply(path, reader->arch, &effect);
		search->sp_varies |= path->sp_varies;
		if (effect.flow == FLOW_RETURN && reader->arch == &arch_i686)
			search->popped = (uint16_t)effect.target;
		// With the caller's sp loaded, a jump is a tail call.
		if (effect.flow == FLOW_JUMP && path->regs[reader->arch->dwarf_sp].loaded)
			effect.flow = FLOW_RETURN;
		if (effect.flow >= FLOW_RETURN)
			return effect.flow == FLOW_RETURN && !search->goal &&
			       (search->depth || code_path_returns(path, reader->arch));
		if (effect.flow == FLOW_CALL &&
		    !callee_returns(reader, effect.target, search->depth))
			return false;
		if (effect.flow == FLOW_CALL)
			code_path_pop(path, reader->arch,
				      map_get(&reader->popped, effect.target, 0));
		if (effect.flow == FLOW_BRANCH)
			way_add(ways, path, effect.target);
	}
	return false;
}

bool code_search_run(struct code_search *search, uint64_t from, struct code_path *found)
{
	SCOPED(map_deinit) struct map seen = { 0 };
	struct code_paths ways = { 0 };
	code_path_init(found, from);
	code_path_pop(found, search->reader->arch, search->popped);
	if (search->after_call && !search->goal)
		found->regs[search->reader->arch->dwarf_return].base = VALUE_UNKNOWN;
	bool reached = way_follow(search, found, &seen, &ways);
	for (size_t way = 0; way < ways.len && !reached; way++) {
		*found = ways.at[way];
		reached = way_follow(search, found, &seen, &ways);
	}
	VEC_FREE(&ways);
	return reached;
}
