// What the host knows about each architecture. It links them all, and chooses at run time.
#pragma once

#include "host/arch/rule.h"
#include "sonde/cursor.h"

// Finds the first stub of a PLT in `code`, which is at `address`; `got` is the PLT's base register,
// where there is one. Gives where the stub starts, and which slot it jumps through.
typedef bool plt_decode_fn(struct cursor *code, uint64_t address, uint64_t got, uint64_t *start,
			   uint64_t *slot);

struct arch {
	const char *name;
	const char *uname_pattern; // for a shell's `case`; NULL if there is no agent
	uint16_t elf_machine;
	unsigned word_bytes;
	const struct arch *narrow; // of the 32-bit programs that its kernel runs

	// perf_event_open's register numbers.
	uint64_t perf_mask;
	uint8_t perf_sp, perf_pc;
	bool signed_addresses;

	// DWARF's register numbers.
	uint8_t dwarf_regs, dwarf_sp, dwarf_fp, dwarf_return;
	const uint8_t *perf_of_dwarf; // NULL where they are the same
	bool has_link_register;
	bool has_thumb;		// the low bit of a code address is a mode
	bool has_frame_records; // the frame pointer leads to the caller's, and then the return
				// address

	plt_decode_fn *plt_decode;
	// Recognises the code that returns from a signal handler, which often has no unwind table.
	bool (*signal_rule)(struct cursor code, struct rule *rule);
};

extern const struct arch arch_x86_64, arch_i686, arch_aarch64, arch_armv7;

// These give NULL for one that is unknown.
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf_machine(unsigned machine);
const struct arch *arch_at(size_t index);

// The rule at a function's first instruction, and all through a stub.
struct rule arch_entry_rule(const struct arch *arch);

// The rule for a function that has set up its frame pointer.
struct rule arch_frame_pointer_rule(const struct arch *arch);

static inline bool code_starts_with(struct cursor code, const char *bytes, size_t len)
{
	return code.left >= len && memcmp(code.at, bytes, len) == 0;
}

#define CODE_IS(code, literal) code_starts_with(code, literal, sizeof(literal) - 1)
