#include "host/unwind/code_search.h"

#define SEARCH_STEPS 20000
#define LONG_SEARCH_STEPS 200000 // for those whose result is kept
#define CALL_DEPTH_MAX 4
#define INSTRUCTION_MAX_BYTES 15
#define STEPS_BETWEEN_MARKS 64
#define SURVEYS_MAX_BYTES (64 * MIB)

void code_search_step(struct code_reader *reader, uint64_t address, struct effect *effect)
{
	if (!reader->disassembler.file)
		disassembler_init(&reader->disassembler, &reader->binary->file, false);
	reader->steps_left--;
	effect_at(&reader->disassembler, address, effect);
}

bool code_search_before(struct code_reader *reader, uint64_t address, unsigned *back,
			struct effect *effect)
{
	unsigned most = reader->arch->has_link_register ? 6 : INSTRUCTION_MAX_BYTES;
	while ((*back += reader->arch->code_alignment) <= most && reader->steps_left) {
		code_search_step(reader, address - *back, effect);
		if (effect->next == address)
			return true;
	}
	return false;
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

static bool call_returns(const struct code_search *search, const struct effect *call)
{
	const struct binary *binary = search->reader->binary;
	const struct code_span *span =
		search->skims ? code_spans_find(&binary->spans, call->next - 2) : NULL;
	return span && span->entry ? call->next < span->end && !is_known_fatal(binary, call->target)
				   : callee_returns(search->reader, call->target, search->depth);
}

static void computed_note(struct code_search *search, const struct code_path *path)
{
	unsigned sp = search->reader->arch->dwarf_sp;
	search->unsure = true;
	if (!search->computed.at || path->regs[sp].offset < search->computed.regs[sp].offset)
		search->computed = *path;
}

static void way_add(struct code_paths *ways, const struct code_path *path, uint64_t at)
{
	VEC_RESERVE(ways, ways->len + 1);
	ways->at[ways->len] = *path;
	ways->at[ways->len++].at = at;
}

static void survey_note(struct code_survey *survey, const struct code_path *path,
			const struct effect *effect, unsigned steps)
{
	if (steps % STEPS_BETWEEN_MARKS == 0)
		way_add(&survey->marks, path, path->at);
	map_claim(&survey->reached, path->at, false)->value = survey->marks.len;
	if (effect->flow == FLOW_CALL)
		map_claim(&survey->reached, effect->next, true)->value = survey->marks.len;
}

// False if the way has left the search's bounds, or has joined another.
static bool way_is_new(struct code_search *search, const struct code_path *path, struct map *seen)
{
	struct path_value sp = path->regs[search->reader->arch->dwarf_sp];
	uint64_t frame = (uint64_t)(uint32_t)sp.offset << 32 | (uint64_t)sp.base << 1 | 1;
	if (path->at < search->start || path->at >= search->end) {
		search->leaves |= path->at != search->end; // as after a last call
		return false;
	}
	struct map_slot *slot = map_claim(seen, path->at, 0);
	uint64_t before = slot->value;
	slot->value = before ? before : frame;
	if (search->survey)
		search->survey->sp_drifts |= slot->value != frame;
	return !before;
}

// Follows one way until it ends or joins another, and notes where others leave it.
static bool way_follow(struct code_search *search, struct code_path *path, struct map *seen,
		       struct code_paths *ways)
{
	struct code_reader *reader = search->reader;
	size_t most = search->survey || search->exits ? LONG_SEARCH_STEPS : SEARCH_STEPS;
	struct effect effect;
	for (unsigned steps = 0; way_is_new(search, path, seen); steps++) {
		const struct code_path *rest =
			search->exits ? map_get_pointer(search->exits, path->at, 0) : NULL;
		if (rest) {
			code_path_append(path, reader->arch, rest);
			return code_path_returns(path, reader->arch);
		}
		if (seen->len > most || !reader->steps_left) {
			search->unsure = true;
			return false;
		}
		code_search_step(reader, path->at, &effect);
		if (search->survey)
			survey_note(search->survey, path, &effect, steps);
		if (search->goal &&
		    (search->after_call ? effect.flow == FLOW_CALL && effect.next == search->goal
					: path->at - search->goal <= search->goal_slack))
			return true;
		if (effect.skip)
			way_add(ways, path, effect.skip);
		if (effect.flow == FLOW_COMPUTED && search->passes_computed)
			effect.flow = FLOW_NEXT;
		if (effect.flow == FLOW_COMPUTED)
			computed_note(search, path);
		code_path_apply(path, reader->arch, &effect);
		search->sp_varies |= path->sp_varies;
		if (effect.flow == FLOW_RETURN && reader->arch == &arch_i686)
			search->popped = (uint16_t)effect.target;
		// With the caller's sp loaded, a jump is a tail call.
		if (effect.flow == FLOW_JUMP && path->regs[reader->arch->dwarf_sp].loaded) {
			effect.flow = FLOW_RETURN;
			effect.is_tail_call = true;
		}
		search->leaves |= effect.flow == FLOW_RETURN;
		search->calls_tail |= effect.is_tail_call;
		if (effect.flow >= FLOW_RETURN)
			return effect.flow == FLOW_RETURN && !search->goal &&
			       (search->depth || code_path_returns(path, reader->arch));
		if (effect.flow == FLOW_CALL && !call_returns(search, &effect))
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

void code_surveys_free(struct code_reader *reader)
{
	MAP_EACH(slot, &reader->surveys) {
		struct code_survey *survey = slot->pointer;
		map_deinit(&survey->reached);
		VEC_FREE(&survey->marks);
	}
	map_deinit_owning(&reader->surveys);
	reader->survey_bytes = 0;
}

const struct code_survey *code_search_survey(const struct code_search *search)
{
	struct code_reader *reader = search->reader;
	struct code_survey *survey = map_get_pointer(&reader->surveys, search->start, search->end);
	if (survey)
		return survey;
	if (reader->survey_bytes > SURVEYS_MAX_BYTES)
		code_surveys_free(reader);
	survey = MEM_NEW(struct code_survey);
	struct code_search all = { reader,	  UINT64_MAX,  false,
				   search->start, search->end, .survey = survey };
	struct code_path ignored;
	code_search_run(&all, all.start, &ignored);
	survey->computed = all.computed;
	survey->unsure = all.unsure;
	survey->sp_varies = all.sp_varies;
	reader->survey_bytes += sizeof(*survey) + survey->marks.cap * sizeof(struct code_path) +
				survey->reached.cap * sizeof(struct map_slot);
	return map_claim(&reader->surveys, search->start, search->end)->pointer = survey;
}

bool code_search_recall(struct code_search *search, struct code_path *found)
{
	const struct code_survey *survey = code_search_survey(search);
	uint64_t mark = map_get(&survey->reached, search->goal, search->after_call);
	search->computed = survey->computed;
	search->unsure = survey->unsure;
	if (!mark)
		return false;
	SCOPED(map_deinit) struct map seen = { 0 };
	struct code_paths ways = { 0 };
	*found = survey->marks.at[mark - 1];
	bool reached = way_follow(search, found, &seen, &ways);
	VEC_FREE(&ways);
	return reached;
}
