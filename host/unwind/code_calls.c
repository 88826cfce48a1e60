#include "host/unwind/code_calls.h"

#include <endian.h>

#include "host/binary/plt.h"
#include "host/unwind/code_search.h"

#define PROLOGUE_STEPS 4
#define X86_LEA 0x8d

// Every segment asks the same questions, and a long run would use up the file's steps on them.
enum question {
	ASK_CALL_BEFORE,
	ASK_FIT_WITHIN,
	ASK_FIT_WITHIN_AFTER_CALL,
	ASK_FIT_ACROSS,
	ASK_REPEATS,
	ASK_NEVER_RETURNS,
	ASK_POINTED_TO,
};

static bool recall(const struct code_reader *reader, enum question question, uint64_t address,
		   uint64_t more, uint64_t *answer)
{
	uint64_t stored = map_get(&reader->answers, address << 3 | question, more);
	*answer = stored - 1;
	return stored;
}

static uint64_t remember(struct code_reader *reader, enum question question, uint64_t address,
			 uint64_t more, uint64_t answer)
{
	map_claim(&reader->answers, address << 3 | question, more)->value = answer + 1;
	return answer;
}

// 0 for none, and otherwise one more than its target.
static uint64_t call_find(struct code_reader *reader, uint64_t address)
{
	struct effect effect;
	uint64_t found = !reader->steps_left;
	for (unsigned back = 0;
	     found <= 1 && code_search_before(reader, address, &back, &effect);) {
		// On x86, the bytes of other instructions may look like a call of nowhere.
		if (effect.flow != FLOW_CALL ||
		    (effect.target &&
		     !elf_file_bytes_at(&reader->binary->file, effect.target).left))
			continue;
		found = 1 + effect.target;
	}
	return found;
}

bool code_call_before(struct code_reader *reader, uint64_t address, uint64_t *target)
{
	uint64_t found;
	if (!recall(reader, ASK_CALL_BEFORE, address, 0, &found))
		found = remember(reader, ASK_CALL_BEFORE, address, 0, call_find(reader, address));
	*target = found ? found - 1 : 0;
	return found;
}

static enum call_fit fit_if_unreached(const struct code_search *done)
{
	return done->unsure || done->calls_tail ? CALL_POSSIBLE : CALL_IMPOSSIBLE;
}

const char *code_call_import(struct code_reader *reader, uint64_t target)
{
	const struct symbol *stub = symbols_find(&reader->binary->stubs, target);
	return stub ? stub->name : NULL;
}

// A tail call leaves no frame, so the callee may be any function that the target jumps to.
enum call_fit code_call_fit_within(struct call_end frame, uint64_t target)
{
	uint64_t mode = frame.reader->arch->has_thumb;
	struct symbol function =
		binary_function(frame.reader->binary, (frame.address & ~mode) - frame.is_return);
	bool is_known = function.end > function.start + 1;
	struct code_search search = { frame.reader,
				      is_known ? function.start : frame.address,
				      !is_known && frame.is_return,
				      0,
				      UINT64_MAX,
				      .skims = true,
				      .goal_slack = function.end - function.start - 1 };
	struct code_path path;
	enum question question = search.after_call ? ASK_FIT_WITHIN_AFTER_CALL : ASK_FIT_WITHIN;
	uint64_t fit;
	if (function.start == (target & ~mode))
		return CALL_CERTAIN;
	if (!recall(frame.reader, question, search.goal, target, &fit))
		fit = remember(frame.reader, question, search.goal, target,
			       code_search_run(&search, target, &path) ? CALL_CERTAIN
								       : fit_if_unreached(&search));
	return (enum call_fit)fit;
}

enum call_fit code_call_fit_import(struct call_end frame, const char *name)
{
	const struct elf_file *file = &frame.reader->binary->file;
	size_t len = strlen(name) - strlen(PLT_SUFFIX);
	enum call_fit best = CALL_IMPOSSIBLE;
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *section = elf_file_section(file, ".dynsym", &header);
	Elf_Data *exports = section ? elf_getdata(section, NULL) : NULL;
	if (!exports)
		return CALL_POSSIBLE;
	for (int i = 1; best != CALL_CERTAIN && gelf_getsym(exports, i, &symbol); i++) {
		const char *other = elf_strptr(file->elf, header.sh_link, symbol.st_name);
		if (symbol.st_shndx == SHN_UNDEF || !other || strncmp(other, name, len) != 0 ||
		    other[len])
			continue;
		enum call_fit fit = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC
					    ? CALL_POSSIBLE
					    : code_call_fit_within(frame, symbol.st_value);
		best = MAX(best, fit);
	}
	return best;
}

// Code that leaves only by computed jumps is the entry of an interpreter, whose compiled code runs
// in its frame.
enum call_fit code_call_fit_across(struct code_reader *reader, uint64_t target, bool is_generated)
{
	struct code_search search = { reader, UINT64_MAX, false, 0, UINT64_MAX, .skims = true };
	struct code_path path;
	uint64_t fit;
	if (recall(reader, ASK_FIT_ACROSS, target, is_generated, &fit))
		return (enum call_fit)fit;
	code_search_run(&search, target, &path);
	fit = is_generated && search.computed.at && !search.leaves ? CALL_CERTAIN
								   : fit_if_unreached(&search);
	return (enum call_fit)remember(reader, ASK_FIT_ACROSS, target, is_generated, fit);
}

bool code_call_may_repeat(struct code_reader *reader, uint64_t address)
{
	struct code_search search = { reader, address, true, 0, UINT64_MAX, .skims = true };
	struct code_path path;
	uint64_t target;
	uint64_t repeats;
	if (recall(reader, ASK_REPEATS, address, 0, &repeats))
		return repeats;
	repeats = !code_call_before(reader, address, &target) ||
		  (code_search_returns(reader, target) &&
		   (code_search_run(&search, address, &path) || search.unsure));
	return remember(reader, ASK_REPEATS, address, 0, repeats);
}

// After a last call comes padding, and then another function.
bool code_function_never_returns(struct code_reader *reader, uint64_t address)
{
	uint64_t thumb = address & reader->arch->has_thumb;
	const struct code_span *span = code_spans_find(&reader->binary->spans, address - thumb - 1);
	if (!span || !span->entry)
		return false;
	struct code_search search = { reader, UINT64_MAX, false, span->start | thumb, span->end };
	struct code_path path;
	uint64_t never;
	if (recall(reader, ASK_NEVER_RETURNS, search.start, 0, &never))
		return never;
	code_search_run(&search, search.start, &path);
	return remember(reader, ASK_NEVER_RETURNS, search.start, 0,
			!search.leaves && !search.unsure);
}

static bool has_relative_lea(struct cursor code, uint64_t start, uint64_t target)
{
	const uint8_t *end = code.at + code.left;
	for (const uint8_t *at = code.at; (at = memchr(at, X86_LEA, (size_t)(end - at))); at++) {
		struct cursor operands = { at + 1, (size_t)(end - at - 1) };
		bool counts_from_pc = (cursor_u8(&operands) & 0xc7) == 5;
		uint64_t distance = (uint64_t)(int32_t)cursor_uint(&operands, 4, false);
		if (counts_from_pc && start + code.left - operands.left + distance == target)
			return true;
	}
	return false;
}

// As an operand, in data, or in a relocation. Merely exporting it does not count.
static bool address_is_taken(const struct elf_file *file, uint64_t address)
{
	uint64_t little = htole64(address);
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
		    header.sh_type == SHT_NOBITS || header.sh_type == SHT_DYNSYM)
			continue;
		struct cursor bytes = elf_file_bytes_at(file, header.sh_addr);
		bool is_code = header.sh_flags & SHF_EXECINSTR;
		bytes.left = MIN(bytes.left, header.sh_size);
		if (!bytes.left)
			continue;
		if (is_code && has_relative_lea(bytes, header.sh_addr, address))
			return true;
		if ((!is_code || file->header.e_type == ET_EXEC) &&
		    memmem(bytes.at, bytes.left, &little, is_code ? 4 : file->arch->word_bytes))
			return true;
	}
	return false;
}

bool code_function_is_pointed_to(struct code_reader *reader, uint64_t address)
{
	uint64_t start = binary_function(reader->binary, address).start;
	uint64_t is_taken;
	if (recall(reader, ASK_POINTED_TO, start, 0, &is_taken))
		return is_taken;
	return remember(reader, ASK_POINTED_TO, start, 0,
			address_is_taken(&reader->binary->file, start));
}

static bool makes_frame(struct code_reader *reader, uint64_t address)
{
	unsigned sp = reader->arch->dwarf_sp;
	struct effect effect = { .next = address };
	for (int i = 0; i < PROLOGUE_STEPS && effect.flow <= FLOW_PADDING && reader->steps_left;
	     i++) {
		code_search_step(reader, effect.next, &effect);
		for (const struct change *at = effect.changes; at < effect.changes + effect.count;
		     at++)
			if (at->kind == CHANGE_ADD && at->reg == sp && at->base == sp &&
			    at->offset < 0)
				return true;
	}
	return false;
}

bool code_is_fiber_exit(struct code_reader *reader, uint64_t address)
{
	uint64_t target;
	return !code_call_before(reader, address, &target) && !makes_frame(reader, address) &&
	       !code_search_returns(reader, address);
}
