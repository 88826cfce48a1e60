#include "host/unwind/code_reader.h"

#include "host/unwind/code_prologue.h"

#define FILE_STEPS 20000000
#define START_GUESS_BYTES 512
#define SPANS_TRIED 3
#define ENTRY_CODE_BYTES 128
#define EXIT_WITHIN_BYTES 20
#define EXITS_MAX 32768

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
	map_deinit(&reader->popped);
	map_deinit_owning(&reader->exits);
	map_deinit(&reader->answers);
	map_deinit_owning(&reader->rules);
	code_surveys_free(reader);
}

// A register that points into the frame is a frame pointer only in a function that needs one.
static bool sp_varies(const struct code_search *done, const struct code_path *path)
{
	return code_path_may_use_fp(path, done->reader->arch) &&
	       code_search_survey(done)->sp_varies;
}

static bool rule_from_path(const struct code_search *done, const struct code_path *path,
			   struct rule *rule)
{
	return code_path_rule_from_entry(path, done->reader->arch, done->after_call,
					 sp_varies(done, path), rule);
}

static bool rule_by_start(struct code_search *search, struct rule *rule)
{
	struct code_path path;
	return code_search_run(search, search->start, &path) && rule_from_path(search, &path, rule);
}

// The function whose call ends at an address; 0 if that is computed.
static uint64_t callee_before(struct code_reader *reader, uint64_t address)
{
	struct effect effect;
	for (unsigned back = 0; code_search_before(reader, address, &back, &effect);)
		if (effect.flow == FLOW_CALL && effect.target)
			return effect.target;
	return 0;
}

// Whether what ends at an address could be the end of a function.
static bool follows_function(struct code_reader *reader, uint64_t address)
{
	struct effect effect;
	for (unsigned back = 0; code_search_before(reader, address, &back, &effect);)
		if (effect.flow != FLOW_NEXT && effect.flow != FLOW_BRANCH && !effect.skip &&
		    (effect.flow != FLOW_CALL || !code_search_returns(reader, effect.target)))
			return true;
	return false;
}

// A process begins at the entry point, and a thread exits right after its first call. Elsewhere, a
// way that keeps no link to a caller merely began in the middle of a function.
static bool may_be_first_call(const struct code_reader *reader, uint64_t address)
{
	const struct elf_file *file = &reader->binary->file;
	const struct arch *arch = reader->arch;
	if (address - file->header.e_entry < ENTRY_CODE_BYTES)
		return true;
	struct cursor code = elf_file_bytes_at(file, address & ~(uint64_t)arch->has_thumb);
	for (unsigned at = 0; at < EXIT_WITHIN_BYTES && arch->is_system_call;
	     at += arch->code_alignment) {
		if (arch->is_system_call(code, address + at))
			return true;
		cursor_take(&code, arch->code_alignment);
	}
	return false;
}

static bool rule_by_prologue(struct code_reader *reader, uint64_t address, struct rule *rule)
{
	struct code_search search;
	struct code_path path;
	return code_prologue_find(reader, address, &search, &path) &&
	       rule_from_path(&search, &path, rule);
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
		struct code_search search = { reader, address, true, start,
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
	return found_root && may_be_first_call(reader, address) &&
	       !(arch->has_link_register &&
		 !code_search_returns(reader, callee_before(reader, address)));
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
		struct code_search search = { reader, address, is_return,
					      spans->at[count - back].start | thumb,
					      spans->at[count - 1].end };
		if ((rule_by_start(&search, rule) ||
		     (search.computed.at && rule_from_path(&search, &search.computed, rule))) &&
		    rule->kind == RULE_STEP)
			return true;
	}
	return false;
}

// Reading on to a return needs no start. On x86, where kernels of 100 KiB are common, each search
// ends at the first address that an earlier one began at.
static bool rule_by_return(struct code_search *outward, uint64_t address, struct rule *rule)
{
	struct code_reader *reader = outward->reader;
	struct code_path path;
	// After a call that never returns comes another function, whose returns are not this one's.
	uint64_t callee = outward->after_call ? callee_before(reader, address) : 0;
	if (!code_search_returns(reader, callee))
		return false;
	outward->popped = (uint16_t)map_get(&reader->popped, callee, 0);
	outward->exits = reader->arch->has_link_register ? NULL : &reader->exits;
	if (!code_search_run(outward, address, &path))
		return false;
	outward->unsure = true; // of any guess at a start, since it does return
	if (!code_path_rule_to_return(&path, reader->arch, rule))
		return false;
	if (outward->exits && !outward->after_call && reader->exits.len < EXITS_MAX &&
	    !map_get_pointer(&reader->exits, address, 0))
		map_claim(&reader->exits, address, 0)->pointer =
			memcpy(MEM_NEW(struct code_path), &path, sizeof(path));
	return true;
}

// A label may lie in the middle of a function. On x86, assembly also moves sp in loops, steps
// registers through its frame, and clears the frame pointer as a thread's first function does.
static bool start_may_mislead(const struct code_search *inward, const struct rule *rule)
{
	const struct binary *binary = inward->reader->binary;
	const struct arch *arch = binary->file.arch;
	const struct symbol *label = symbols_find_label(&binary->symbols, inward->start);
	if (rule->kind == RULE_STEP && label && label->start == inward->start)
		return true;
	return !arch->has_link_register && !rule->frame_record &&
	       (rule->kind == RULE_ROOT || rule->cfa.base != arch->dwarf_sp || rule->cfa.load ||
		code_search_survey(inward)->sp_drifts);
}

bool code_reader_rule(struct code_reader *reader, const struct symbol *function, uint64_t address,
		      bool is_return, struct rule *rule)
{
	const struct elf_file *file = &reader->binary->file;
	if (!reader->steps_left)
		return false;
	bool thumb = function->name ? function->is_thumb : elf_file_looks_like_thumb(file, address);
	address |= thumb;
	struct code_search inward = { reader, address, is_return, function->start | thumb,
				      function->end };
	struct code_search outward = { .reader = reader,
				       .after_call = is_return,
				       .end = UINT64_MAX };
	struct code_path path;
	struct rule other;
	if (function->name && code_search_recall(&inward, &path) &&
	    rule_from_path(&inward, &path, rule)) {
		if (start_may_mislead(&inward, rule) && rule_by_return(&outward, address, &other))
			*rule = other;
		return true;
	}
	if (rule_by_return(&outward, address, rule))
		return true;
	// What no direct way reaches is a case of a switch, and runs in the frame that it jumped
	// from.
	if (inward.computed.at && rule_from_path(&inward, &inward.computed, rule))
		return rule->kind == RULE_STEP;
	if (is_return && reader->arch->has_link_register && !may_be_first_call(reader, address) &&
	    rule_by_prologue(reader, address, rule))
		return true;
	return (is_return && !outward.unsure && rule_by_guessed_start(reader, address, rule)) ||
	       (!function->name && rule_by_span(reader, address, is_return, rule));
}

bool code_reader_guess(struct code_reader *reader, uint64_t address, bool is_return,
		       struct rule *rule)
{
	struct code_search search = {
		reader, 0, is_return, 0, UINT64_MAX, .passes_computed = true
	};
	struct code_path path;
	bool found = code_search_run(&search, address, &path) &&
		     code_path_rule_to_return(&path, reader->arch, rule);
	rule->is_guess = true;
	return found;
}

void code_reader_measure(struct code_reader *reader, const struct symbol *function,
			 uint64_t address, bool is_return, struct rule *rule)
{
	struct code_search search = { reader, address | function->is_thumb, is_return,
				      function->start | function->is_thumb, function->end };
	struct code_path path;
	if (!reader->steps_left || !code_search_recall(&search, &path))
		return;
	struct path_value sp = path.regs[reader->arch->dwarf_sp];
	struct path_value fp = path.regs[rule->cfa.base];
	rule->is_measured = sp.base == reader->arch->dwarf_sp && fp.base == sp.base && !sp.loaded &&
			    !fp.loaded && fp.offset >= sp.offset;
	rule->frame_bytes = rule->is_measured ? (uint32_t)fp.offset - (uint32_t)sp.offset : 0;
}
