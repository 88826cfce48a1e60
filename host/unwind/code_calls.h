// What the instructions say about calls: whether one precedes an address, and where it can lead.
#pragma once

#include "host/unwind/code_reader.h"

// How well a return address fits a frame that is said to return to it.
enum call_fit {
	CALL_IMPOSSIBLE, // no call precedes it, or that one cannot lead to the frame
	CALL_POSSIBLE,	 // by way of a computed call or jump
	CALL_CERTAIN,
};

// An address in a binary, with the low bit set in Thumb code.
struct call_end {
	struct code_reader *reader;
	uint64_t address;
	bool is_return;
};

// Whether a call ends at an address. `*target` is 0 if it is computed.
bool code_call_before(struct code_reader *reader, uint64_t address, uint64_t *target);

// The name of the PLT stub that a call goes to, or NULL. It lasts as long as the binary.
const char *code_call_import(struct code_reader *reader, uint64_t target);

// How well a call of `target`, in the frame's own binary, fits the frame.
enum call_fit code_call_fit_within(struct call_end frame, uint64_t target);

// The same, for a call of what code_call_import() named.
enum call_fit code_call_fit_import(struct call_end frame, const char *name);

// The same, for a call of `target` in another binary than the frame's.
enum call_fit code_call_fit_across(struct code_reader *reader, uint64_t target, bool is_generated);

// False only if the call before a return address runs at most once each time its function does.
bool code_call_may_repeat(struct code_reader *reader, uint64_t address);

// Whether the function around an address is known, and has no way out.
bool code_function_never_returns(struct code_reader *reader, uint64_t address);

// Whether an x86 binary takes the address of the function around `address`, so that a call through
// a pointer may lead straight there.
bool code_function_is_pointed_to(struct code_reader *reader, uint64_t address);

// Whether a return address was put on a new stack by hand, to catch a fiber that ends: no call
// precedes it, and the code there makes no frame and never returns.
bool code_is_fiber_exit(struct code_reader *reader, uint64_t address);
