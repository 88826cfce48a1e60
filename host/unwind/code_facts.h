// Questions about a segment's codes that only unusual stacks raise. They are slow the first time,
// and the book remembers the answers.
#pragma once

#include "host/unwind/code_calls.h"
#include "host/unwind/walk.h"

void code_facts_deinit(struct code_facts *facts);

// The same number, above 0, for all of a function's codes.
uint32_t facts_function(struct code_book *book, const struct walked_frame *frame);

// False also for a function without a name.
bool facts_is_named(struct code_book *book, const struct walked_frame *frame, const char *prefix);

bool facts_is_stub(struct code_book *book, const struct walked_frame *frame);

// Whether `caller` can be where `callee` returns to.
enum call_fit facts_call_fit(struct code_book *book, const struct walked_frame *caller,
			     const struct walked_frame *callee);

// Whether each of the frames, from `first` on, can be the caller of the one before it.
bool facts_calls_fit(struct code_book *book, const struct walked_frames *frames, size_t first);

// It needs no disassembler, and knows what arch_direct_call() does.
bool facts_follows_direct_call(struct code_book *book, const struct walked_frame *frame);

// As their namesakes in code_calls.h.
bool facts_follows_call(struct code_book *book, const struct walked_frame *frame);
bool facts_may_repeat(struct code_book *book, const struct walked_frame *frame);
bool facts_never_returns(struct code_book *book, const struct walked_frame *frame);
bool facts_is_pointed_to(struct code_book *book, const struct walked_frame *frame);

// The rule that the instructions give, whatever a table says; it may be a guess. It lasts as long
// as the book.
const struct rule *facts_rule_from_code(struct code_book *book, const struct walked_frame *frame);

// How far above its sp a function first stores two words at once; -1 if it does not.
int32_t facts_first_pair(struct code_book *book, const struct walked_frame *frame);
