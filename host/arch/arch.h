// What the host knows about each architecture. It links them all, and chooses at run time.
#pragma once

#include "host/arch/rule.h"
#include "sonde/cursor.h"

struct plt_stub {
	uint64_t start;
	uint64_t slot;	// that it jumps through
	unsigned bytes; // 0 if it reaches to the next
};

// Finds the first stub of a PLT in `code`, which is at `address`; `got` is the PLT's base register,
// where there is one.
typedef bool plt_decode_fn(struct cursor *code, uint64_t address, uint64_t got,
			   struct plt_stub *stub);

struct arch {
	const char *name;
	const char *uname_pattern; // for a shell's `case`
	bool vendor_toolchain;	   // only that can build its agent
	uint16_t elf_machine;
	unsigned word_bytes;
	uint8_t code_alignment, stack_alignment; // in bytes
	const struct arch *narrow;		 // of the 32-bit programs that its kernel runs
	const struct arch *wide; // of a 64-bit kernel that passes itself off as this one

	// perf_event_open's register numbers.
	uint64_t perf_mask;
	uint8_t perf_sp, perf_pc;
	bool signed_addresses;

	// DWARF's register numbers.
	uint8_t dwarf_regs, dwarf_sp, dwarf_fp, dwarf_return;
	uint8_t dwarf_return_alias;   // its number in the tables, if that is past DWARF_REGS
	uint8_t cfa_bias;	      // how far the tables' CFA lies above the caller's sp
	const uint8_t *perf_of_dwarf; // NULL where they are the same
	bool has_link_register;
	bool has_thumb;		// the low bit of a code address is a mode
	bool has_frame_records; // the frame pointer leads to the caller's, and then the return
				// address
	bool has_back_chain;	// sp leads to the caller's frame, which holds the return address
	bool has_toc;		// stubs lie among the functions, and count from the TOC pointer

	plt_decode_fn *plt_decode;
	// Where a function starts, if the code is a direct call or a prologue; otherwise 0. It may
	// be NULL. `address` is odd for Thumb code.
	uint64_t (*start_hint)(struct cursor code, uint64_t address);
	// It tells a thread's first frame in code without tables, and may be NULL.
	bool (*is_system_call)(struct cursor code, uint64_t address);
	// Recognises the code that returns from a signal handler, which often has no unwind table.
	bool (*signal_rule)(struct cursor code, struct rule *rule);
};

extern const struct arch arch_x86_64, arch_i686, arch_k1om, arch_aarch64, arch_armv7, arch_riscv64,
	arch_ppc64le, arch_s390x;

// These give NULL for one that is unknown.
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf_machine(unsigned machine);
const struct arch *arch_at(size_t index);

// The rule at a function's first instruction, and all through a stub.
struct rule arch_entry_rule(const struct arch *arch);

// The rule for a function that has set up its frame pointer.
struct rule arch_frame_pointer_rule(const struct arch *arch);

#define DIRECT_CALL_LOOKBACK 5

// Whether that many bytes end with a direct call, and how far its target is from their end. It
// knows only x86 and 64-bit Arm, and needs no disassembler.
bool arch_direct_call(const struct arch *arch, struct cursor code, int64_t *distance);

// Fills in `rule->brief`, which makes walks quicker.
void rule_abridge(struct rule *rule, const struct arch *arch);

// The low `bits` of a value, as a signed number.
static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1);
	return (int64_t)(((value & (2 * sign - 1)) ^ sign) - sign);
}

// For an immediate whose bits are scattered. `places` gives, from bit `high` of the instruction
// downward, where each belongs in the number, as a digit in base 36; '.' skips one.
static inline uint32_t bits_gather(uint32_t bits, unsigned high, const char *places)
{
	uint32_t value = 0;
	for (; *places; places++, high--)
		if (*places != '.')
			value |= (bits >> high & 1)
				 << (*places <= '9' ? *places - '0' : *places - 'a' + 10);
	return value;
}

static inline int64_t riscv_jump_distance(uint32_t bits)
{
	return sign_extend(bits_gather(bits, 31, "ka987654321bjihgfedc"), 21);
}

static inline bool code_starts_with(struct cursor code, const char *bytes, size_t len)
{
	return code.left >= len && memcmp(code.at, bytes, len) == 0;
}

#define CODE_IS(code, literal) code_starts_with(code, literal, sizeof(literal) - 1)
