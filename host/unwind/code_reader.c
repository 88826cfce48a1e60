#include "host/unwind/code_reader.h"

#include "host/unwind/code_path.h"

#define FILE_STEPS 20000000
#define SEARCH_STEPS 20000
#define CALL_DEPTH_MAX 4
#define START_GUESS_BYTES 512
#define SPANS_TRIED 3
#define INSTRUCTION_MAX_BYTES 15

enum {
	ANSWER_YES = 1,
	ANSWER_NO
};

struct search {
	struct code_reader *reader;
	uint64_t goal; // the address to reach; 0 to reach a return
	bool after_call;
	uint64_t start, end; // stay within these
	unsigned depth;
	bool unsure;	// some way could not be followed
	bool sp_varies; // on some way
	// Where the deepest frame was seen to jump through a table; `at` is 0 if none was.
	struct code_path computed;
};

void code_reader_init(struct code_reader *reader, const struct binary *binary)
{
	*reader = (struct code_reader){ .binary = binary,
					.arch = binary->file.arch,
					.steps_left = binary->file.arch ? FILE_STEPS : 0 };
}

void code_reader_deinit(struct code_reader *reader)
{
	disassembler_deinit(&reader->disassembler);
	map_deinit(&reader->callees);
	map_deinit(&reader->varying);
}

static void instruction_read(struct code_reader *reader, uint64_t address, struct effect *effect)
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

static bool explore(struct search *search, uint64_t from, struct code_path *found);

// What follows a call that never returns is another function.
static bool callee_returns(struct code_reader *reader, uint64_t callee, unsigned depth)
{
	if (!callee || depth == CALL_DEPTH_MAX || map_get(&reader->callees, callee, 0))
		return map_get(&reader->callees, callee, 0) != ANSWER_NO;
	struct search search = { .reader = reader, .end = UINT64_MAX, .depth = depth + 1 };
	struct code_path path;
	map_claim(&reader->callees, callee, 0)->value = ANSWER_YES;
	if (!is_known_fatal(reader->binary, callee) &&
	    (explore(&search, callee, &path) || search.unsure))
		return true;
	map_claim(&reader->callees, callee, 0)->value = ANSWER_NO;
	return false;
}

bool code_reader_returns(struct code_reader *reader, uint64_t callee)
{
	return callee_returns(reader, callee, 0);
}

static void computed_note(struct search *search, const struct code_path *path)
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
static bool way_follow(struct search *search, struct code_path *path, struct map *seen,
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
		instruction_read(reader, path->at, &effect);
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
		// With the caller's sp loaded, a jump is a tail call.
		if (effect.flow == FLOW_JUMP && path->regs[reader->arch->dwarf_sp].loaded)
			effect.flow = FLOW_RETURN;
		if (effect.flow >= FLOW_RETURN)
			return effect.flow == FLOW_RETURN && !search->goal &&
			       (search->depth || code_path_returns(path, reader->arch));
		if (effect.flow == FLOW_CALL &&
		    !callee_returns(reader, effect.target, search->depth))
			return false;
		if (effect.flow == FLOW_BRANCH)
			way_add(ways, path, effect.target);
	}
	return false;
}

// Follows every way from an address, breadth first, until one reaches the goal.
static bool explore(struct search *search, uint64_t from, struct code_path *found)
{
	SCOPED(map_deinit) struct map seen = { 0 };
	struct code_paths ways = { 0 };
	code_path_init(found, from);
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

// A register that points into the frame is a frame pointer only in a function that needs one.
static bool sp_varies(const struct search *done, const struct code_path *path)
{
	struct code_reader *reader = done->reader;
	if (!code_path_may_use_fp(path, reader->arch))
		return false;
	if (!map_get(&reader->varying, done->start, 0)) {
		struct search all = {
			.reader = reader, .goal = UINT64_MAX, .start = done->start, .end = done->end
		};
		struct code_path ignored;
		explore(&all, all.start, &ignored);
		map_claim(&reader->varying, all.start, 0)->value =
			all.sp_varies ? ANSWER_YES : ANSWER_NO;
	}
	return map_get(&reader->varying, done->start, 0) == ANSWER_YES;
}

static bool rule_from_path(const struct search *done, const struct code_path *path,
			   struct rule *rule)
{
	return code_path_rule_from_entry(path, done->reader->arch, done->after_call,
					 sp_varies(done, path), rule);
}

static bool rule_by_start(struct search *search, struct rule *rule)
{
	struct code_path path;
	return explore(search, search->start, &path) && rule_from_path(search, &path, rule);
}

// The next instruction, further back than `*back` bytes, that could end at an address.
static bool instruction_before(struct code_reader *reader, uint64_t address, unsigned *back,
			       struct effect *effect)
{
	unsigned most = reader->arch->has_link_register ? 6 : INSTRUCTION_MAX_BYTES;
	while ((*back += reader->arch->code_alignment) <= most && reader->steps_left) {
		instruction_read(reader, address - *back, effect);
		if (effect->next == address)
			return true;
	}
	return false;
}

static bool follows_fatal_call(struct code_reader *reader, uint64_t address)
{
	struct effect effect;
	for (unsigned back = 0; instruction_before(reader, address, &back, &effect);)
		if (effect.flow == FLOW_CALL && effect.target)
			return !code_reader_returns(reader, effect.target);
	return false;
}

// Whether what ends at an address could be the end of a function.
static bool follows_function(struct code_reader *reader, uint64_t address)
{
	struct effect effect;
	for (unsigned back = 0; instruction_before(reader, address, &back, &effect);)
		if (effect.flow != FLOW_NEXT && effect.flow != FLOW_BRANCH && !effect.skip &&
		    (effect.flow != FLOW_CALL || !code_reader_returns(reader, effect.target)))
			return true;
	return false;
}

// For a function with no symbol that never returns, like the one that calls main: the nearest
// start from which the call is reached with the stack aligned as the ABI wants it.
static bool rule_by_guessed_start(struct code_reader *reader, uint64_t address, struct rule *rule)
{
	const struct arch *arch = reader->arch;
	unsigned step = arch->has_thumb && !(address & 1) ? 4 : arch->code_alignment;
	bool found_root = false;
	for (uint64_t start = address - step;
	     address - start < START_GUESS_BYTES && reader->steps_left; start -= step) {
		struct search search = { reader, address, true, start,
					 address + START_GUESS_BYTES };
		bool follows = follows_function(reader, start);
		// On 32-bit Arm, constants lie between the functions.
		if ((!follows && !arch->has_thumb) || !rule_by_start(&search, rule))
			continue;
		if (rule->kind == RULE_STEP && rule->cfa.offset > 0 &&
		    rule->cfa.offset % arch->stack_alignment == 0)
			return true;
		found_root |= rule->kind == RULE_ROOT && follows;
	}
	*rule = (struct rule){ .kind = RULE_ROOT };
	// A call that reports a failure often has a way to itself, on which no link register is
	// saved.
	return found_root && !(arch->has_link_register && follows_fatal_call(reader, address));
}

// For a function with no symbol. Its span may have been cut short, so earlier ones get a try.
static bool rule_by_span(struct code_reader *reader, uint64_t address, bool is_return,
			 struct rule *rule)
{
	const struct code_spans *spans = &reader->binary->spans;
	bool thumb = reader->arch->has_thumb && address & 1;
	size_t count = VEC_COUNT_UP_TO(spans, start, address - thumb - is_return);
	if (!reader->arch->start_hint || !code_spans_find(spans, address - thumb - is_return))
		return false;
	for (size_t back = 1; back <= MIN(count, SPANS_TRIED); back++) {
		struct search search = { reader, address, is_return,
					 spans->at[count - back].start | thumb,
					 spans->at[count - 1].end };
		if ((rule_by_start(&search, rule) ||
		     (search.computed.at && rule_from_path(&search, &search.computed, rule))) &&
		    rule->kind == RULE_STEP)
			return true;
	}
	return false;
}

bool code_reader_rule(struct code_reader *reader, const struct symbol *function, uint64_t address,
		      bool is_return, struct rule *rule)
{
	const struct elf_file *file = &reader->binary->file;
	if (!reader->steps_left)
		return false;
	bool thumb = function->name ? function->is_thumb : elf_file_looks_like_thumb(file, address);
	address |= thumb;
	struct search inward = { reader, address, is_return, function->start | thumb,
				 function->end };
	if (function->name && rule_by_start(&inward, rule))
		return true;

	// After a call that never returns comes another function, whose returns are not this one's.
	struct search outward = { .reader = reader, .after_call = is_return, .end = UINT64_MAX };
	struct code_path path;
	if (!(is_return && follows_fatal_call(reader, address)) &&
	    explore(&outward, address, &path))
		return code_path_rule_to_return(&path, reader->arch, rule);
	// What no direct way reaches is a case of a switch, and runs in the frame that it jumped
	// from.
	if (inward.computed.at && rule_from_path(&inward, &inward.computed, rule))
		return rule->kind == RULE_STEP;
	return (is_return && !outward.unsure && rule_by_guessed_start(reader, address, rule)) ||
	       (!function->name && rule_by_span(reader, address, is_return, rule));
}

void code_reader_measure(struct code_reader *reader, const struct symbol *function,
			 uint64_t address, bool is_return, struct rule *rule)
{
	struct search search = { reader, address | function->is_thumb, is_return,
				 function->start | function->is_thumb, function->end };
	struct code_path path;
	if (!reader->steps_left || !explore(&search, search.start, &path))
		return;
	struct path_value sp = path.regs[reader->arch->dwarf_sp];
	struct path_value fp = path.regs[rule->cfa.base];
	rule->is_measured = sp.base == reader->arch->dwarf_sp && fp.base == sp.base && !sp.loaded &&
			    !fp.loaded && fp.offset >= sp.offset;
	rule->frame_bytes = rule->is_measured ? (uint32_t)fp.offset - (uint32_t)sp.offset : 0;
}
