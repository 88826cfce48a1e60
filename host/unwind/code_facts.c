#include "host/unwind/code_facts.h"

#include "host/unwind/code_search.h"

#define PAIR_WITHIN_STEPS 64

enum question {
	ASK_FUNCTION,
	ASK_FUNCTION_NUMBER,
	ASK_FIT,
	ASK_FOLLOWS_CALL,
	ASK_FOLLOWS_DIRECT_CALL,
	ASK_STUB,
	ASK_REPEATS,
	ASK_NEVER_RETURNS,
	ASK_POINTED_TO,
	ASK_FIRST_PAIR,
};

void code_facts_deinit(struct code_facts *facts)
{
	map_deinit(&facts->answers);
	map_deinit(&facts->rules);
}

static uint64_t frame_key(const struct walked_frame *frame)
{
	return (uint64_t)frame->code << 1 | frame->is_return;
}

// The slot is good until the next question. A new one holds 0, and must be given more.
static uint64_t *answer_of(struct code_book *book, enum question question,
			   const struct walked_frame *frame, uint64_t more)
{
	return &map_claim(&book->facts.answers, frame_key(frame) << 8 | question, more)->value;
}

// While this is held, the binary's code reader is the caller's alone.
struct held_code {
	struct code_source source;
	struct symbol function;
	struct call_end end;
};

static struct held_code code_hold(struct code_book *book, const struct walked_frame *frame)
{
	struct held_code held = { book->source(book, frame->code, frame->is_return) };
	struct code_reader *reader = held.source.reader;
	uint64_t address = held.source.address;
	if (!reader)
		return held;
	pthread_mutex_lock(held.source.lock);
	held.function = binary_function(reader->binary, address - frame->is_return);
	bool thumb = held.function.name ? held.function.is_thumb
					: elf_file_looks_like_thumb(&reader->binary->file, address);
	held.end = (struct call_end){ reader, address | thumb, frame->is_return };
	return held;
}

static void code_release(struct held_code *held)
{
	if (held->end.reader)
		pthread_mutex_unlock(held->source.lock);
	held->end.reader = NULL;
}

#define HELD_CODE SCOPED(code_release) struct held_code

uint32_t facts_function(struct code_book *book, const struct walked_frame *frame)
{
	struct map *answers = &book->facts.answers;
	uint64_t key = frame_key(frame) << 8 | ASK_FUNCTION;
	uint64_t number = map_get(answers, key, 0);
	if (number)
		return (uint32_t)number;
	HELD_CODE held = code_hold(book, frame);
	struct map_slot *slot =
		map_claim(answers, (uint64_t)held.source.module << 8 | ASK_FUNCTION_NUMBER,
			  held.end.reader ? held.function.start : held.source.address);
	number = slot->value = slot->value ? slot->value : answers->len;
	map_claim(answers, key, 0)->value = number;
	return (uint32_t)number;
}

bool facts_is_named(struct code_book *book, const struct walked_frame *frame, const char *prefix)
{
	HELD_CODE held = code_hold(book, frame);
	return held.function.name && str_starts(held.function.name, prefix);
}

// Loops ask the time between their calls, and a busy machine preempts them there.
static bool is_vdso_wrapper(const struct symbol *function)
{
	const char *name = function->name ? function->name + strspn(function->name, "_") : "";
	return str_eq(name, "clock_gettime") || str_eq(name, "clock_gettime64");
}

// Only one binary is held at a time, since other threads may want them in the other order.
static enum call_fit fit_find(struct code_book *book, const struct walked_frame *caller,
			      const struct walked_frame *callee)
{
	struct code_source to = book->source(book, callee->code, callee->is_return);
	const struct rule *rule = book->site(book, caller->code, caller->is_return).rule;
	HELD_CODE from = code_hold(book, caller);
	struct code_reader *reader = from.end.reader;
	uint64_t target;
	if (!reader || !caller->is_return || rule->signal_frame || rule->kind == RULE_ROOT)
		return CALL_POSSIBLE;
	if (!code_call_before(reader, from.end.address, &target))
		return CALL_IMPOSSIBLE;
	if (!target)
		return is_vdso_wrapper(&from.function) && !to.is_vdso ? CALL_IMPOSSIBLE
								      : CALL_POSSIBLE;
	const char *import = code_call_import(reader, target);
	if (!import && to.reader != reader)
		return code_call_fit_across(reader, target, to.is_generated);
	code_release(&from);
	HELD_CODE frame = code_hold(book, callee);
	if (!frame.end.reader)
		return to.is_generated ? CALL_IMPOSSIBLE : CALL_POSSIBLE;
	return import ? code_call_fit_import(frame.end, import)
		      : code_call_fit_within(frame.end, target);
}

enum call_fit facts_call_fit(struct code_book *book, const struct walked_frame *caller,
			     const struct walked_frame *callee)
{
	uint32_t function = facts_function(book, callee);
	uint64_t *answer = answer_of(book, ASK_FIT, caller, function);
	if (!*answer)
		*answer = 1 + fit_find(book, caller, callee);
	return (enum call_fit)(*answer - 1);
}

bool facts_calls_fit(struct code_book *book, const struct walked_frames *frames, size_t first)
{
	const struct walked_frame *at = frames->at;
	for (size_t i = first; i < frames->len; i++) {
		bool is_repeat =
			i > first && at[i].code == at[i - 1].code && at[i].code == at[i - 2].code;
		if (!is_repeat && facts_call_fit(book, &at[i], &at[i - 1]) == CALL_IMPOSSIBLE)
			return false;
	}
	return true;
}

static bool code_ask(struct code_book *book, enum question question,
		     const struct walked_frame *frame,
		     bool (*test)(struct code_reader *reader, uint64_t address), bool if_unknown)
{
	uint64_t *answer = answer_of(book, question, frame, 0);
	if (!*answer) {
		HELD_CODE held = code_hold(book, frame);
		bool holds = held.end.reader ? test(held.end.reader, held.end.address) : if_unknown;
		*answer = holds ? ANSWER_YES : ANSWER_NO;
	}
	return *answer == ANSWER_YES;
}

static bool follows_call(struct code_reader *reader, uint64_t address)
{
	return code_call_before(reader, address, &(uint64_t){ 0 });
}

static bool follows_direct_call(struct code_reader *reader, uint64_t address)
{
	struct cursor code =
		elf_file_bytes_at(&reader->binary->file, address - DIRECT_CALL_LOOKBACK);
	return arch_direct_call(reader->arch, code, &(int64_t){ 0 });
}

static bool is_stub(struct code_reader *reader, uint64_t address)
{
	return binary_is_stub(reader->binary, address);
}

bool facts_is_stub(struct code_book *book, const struct walked_frame *frame)
{
	return code_ask(book, ASK_STUB, frame, is_stub, false);
}

bool facts_follows_direct_call(struct code_book *book, const struct walked_frame *frame)
{
	return code_ask(book, ASK_FOLLOWS_DIRECT_CALL, frame, follows_direct_call, false);
}

bool facts_follows_call(struct code_book *book, const struct walked_frame *frame)
{
	return code_ask(book, ASK_FOLLOWS_CALL, frame, follows_call, false);
}

bool facts_may_repeat(struct code_book *book, const struct walked_frame *frame)
{
	return code_ask(book, ASK_REPEATS, frame, code_call_may_repeat, true);
}

bool facts_never_returns(struct code_book *book, const struct walked_frame *frame)
{
	return code_ask(book, ASK_NEVER_RETURNS, frame, code_function_never_returns, false);
}

bool facts_is_pointed_to(struct code_book *book, const struct walked_frame *frame)
{
	return code_ask(book, ASK_POINTED_TO, frame, code_function_is_pointed_to, false);
}

// The reader keeps it, since each segment asks again.
static struct rule *rule_read(const struct held_code *held)
{
	struct code_reader *reader = held->end.reader;
	bool is_return = held->end.is_return;
	struct map_slot *slot = map_claim(&reader->rules, held->source.address, is_return);
	if (slot->pointer)
		return slot->pointer;
	struct rule *rule = slot->pointer = MEM_NEW(struct rule);
	if (!code_reader_rule(reader, &held->function, held->source.address, is_return, rule) &&
	    !code_reader_guess(reader, held->end.address, is_return, rule))
		*rule = (struct rule){ .kind = RULE_NONE };
	return rule;
}

const struct rule *facts_rule_from_code(struct code_book *book, const struct walked_frame *frame)
{
	static const struct rule none = { .kind = RULE_NONE };
	struct map_slot *slot = map_claim(&book->facts.rules, frame_key(frame), 0);
	if (slot->pointer)
		return slot->pointer;
	HELD_CODE held = code_hold(book, frame);
	if (!held.end.reader)
		return &none;
	return slot->pointer = rule_read(&held);
}

// A pair of registers, other than the frame record, or on x86 one vector register.
static bool stores_pair(const struct code_reader *reader, const struct effect *effect,
			struct change *store)
{
	if (!reader->arch->has_link_register)
		return effect->flow == FLOW_NEXT &&
		       x86_stores_vector(reader->disassembler.instruction, reader->arch, store);
	*store = effect->changes[0];
	return effect->count == 2 && store->kind == CHANGE_STORE &&
	       effect->changes[1].kind == CHANGE_STORE && store->reg != reader->arch->dwarf_fp;
}

static int32_t first_pair_find(struct code_reader *reader, uint64_t start)
{
	unsigned sp = reader->arch->dwarf_sp;
	struct code_path path;
	struct effect effect = { 0 };
	struct change store;
	code_path_init(&path, start);
	for (int i = 0; i < PAIR_WITHIN_STEPS && effect.flow <= FLOW_JUMP && reader->steps_left;
	     i++) {
		code_search_step(reader, path.at, &effect);
		if (stores_pair(reader, &effect, &store)) {
			struct path_value base = path.regs[store.base];
			int64_t offset = base.offset + store.offset - path.regs[sp].offset;
			return base.base == sp && !base.loaded && offset >= 0 && offset < UINT16_MAX
				       ? (int32_t)offset
				       : -1;
		}
		code_path_apply(&path, reader->arch, &effect);
	}
	return -1;
}

int32_t facts_first_pair(struct code_book *book, const struct walked_frame *frame)
{
	uint64_t *answer = answer_of(book, ASK_FIRST_PAIR, frame, 0);
	if (!*answer) {
		HELD_CODE held = code_hold(book, frame);
		*answer = held.end.reader ? (uint64_t)(2 + first_pair_find(held.end.reader,
									   held.function.start))
					  : 1;
	}
	return (int32_t)*answer - 2;
}
