#include "host/unwind/rule_finder.h"

#include "host/unwind/cfi.h"
#include "host/unwind/cfi_plain.h"
#include "host/unwind/code_calls.h"
#include "host/unwind/exidx.h"

#define ENTRY_CODE_BYTES 128
#define TRAMPOLINE_MAX_BYTES 64

void rule_finder_init(struct rule_finder *finder, struct binary *binary)
{
	*finder = (struct rule_finder){ .binary = binary,
					.eh_frame = dwarf_getcfi_elf(binary->file.elf) };
	code_reader_init(&finder->reader, binary);
}

void rule_finder_deinit(struct rule_finder *finder)
{
	dwarf_cfi_end(finder->eh_frame);
	code_reader_deinit(&finder->reader);
}

// The dynamic loader's entry code does not say that it is the first frame. Old linkers gave plain
// libraries an entry point too, which means nothing.
static bool is_entry_code(const struct binary *binary, uint64_t address,
			  const struct symbol *function)
{
	const struct elf_file *file = &binary->file;
	GElf_Phdr interpreter;
	uint64_t entry = file->header.e_entry & ~UINT64_C(1);
	if (!entry || address - entry >= ENTRY_CODE_BYTES ||
	    (elf_file_dynamic(file, DT_NEEDED) && !elf_file_segment(file, PT_INTERP, &interpreter)))
		return false;
	if (function->name) // the 32-bit vDSO's entry point is its system call stub
		return str_eq(function->name, "_start") ||
		       str_starts(function->name, "_dl_start_user") ||
		       str_eq(function->name, "_dlstart");
	const struct code_span *span = code_spans_find(&binary->spans, entry);
	return span ? address < span->end : !code_spans_find(&binary->spans, address);
}

// On ppc64 the entry code leaves by a jump, so the C library's function is the first frame.
static bool is_jumped_to_by_entry(struct rule_finder *finder, const struct symbol *function)
{
	const struct elf_file *file = &finder->binary->file;
	if (!file->arch->has_toc)
		return false;
	if (function->name)
		return str_starts(function->name, "__libc_start_main") ||
		       str_starts(function->name, "generic_start_main") ||
		       str_eq(function->name, "_start_c");
	struct effect effect = { .next = file->header.e_entry };
	while (effect.flow <= FLOW_PADDING && effect.next - file->header.e_entry < ENTRY_CODE_BYTES)
		effect_at(&(struct disassembler){ .file = file }, effect.next, &effect);
	return effect.flow == FLOW_JUMP && effect.target >= function->start &&
	       effect.target < function->end;
}

// The back chain cannot tell a thread's first frame, but its code can:
// [ld r2, 24(r1);] li r0, 1; sc
static bool exits_thread(const struct elf_file *file, uint64_t address)
{
	struct cursor code = elf_file_bytes_at(file, address);
	cursor_take(&code, CODE_IS(code, "\x18\0\x41\xe8") ? 4 : 0);
	return CODE_IS(code, "\x01\0\0\x38\x02\0\0\x44");
}

// glibc's 32-bit memcpy pushes a register without saying so in its table.
static struct rule leaf_corrected(struct rule_finder *finder, struct symbol function,
				  uint64_t address, const struct rule *table)
{
	const struct arch *arch = finder->binary->file.arch;
	struct rule read;
	function.name = ""; // its table gives its extent
	bool corrects = arch == &arch_i686 && table->kind == RULE_STEP &&
			table->cfa.base == arch->dwarf_sp &&
			table->cfa.offset == arch_entry_rule(arch).cfa.offset &&
			code_reader_rule(&finder->reader, &function, address, false, &read) &&
			read.kind == RULE_STEP && read.cfa.base == arch->dwarf_sp &&
			read.cfa.offset == 2 * table->cfa.offset;
	return corrects ? read : *table;
}

// The scheduler's stack begins at mcall and morestack; the other switches keep the frame chain.
static struct rule go_rule(const struct binary *binary, const struct go_function *function,
			   uint64_t address, bool is_return)
{
	const struct arch *arch = binary->file.arch;
	bool is_callback = is_return && str_eq(function->name, "runtime.cgocallback");
	int32_t frame_bytes;
	if (str_eq(function->name, "runtime.morestack"))
		return (struct rule){ .kind = RULE_ROOT, .role = ROLE_GO_GROWTH };
	if (function->is_top_frame || str_eq(function->name, "runtime.goexit") ||
	    str_eq(function->name, "runtime.mcall"))
		return (struct rule){ .kind = RULE_ROOT };
	if (function->writes_sp && !is_callback)
		return (struct rule){ .kind = RULE_STACK_SWITCH };
	if (!go_table_frame_bytes(&binary->go, function, address, &frame_bytes) ||
	    frame_bytes > INT32_MAX / 2)
		return (struct rule){ .kind = RULE_NONE };
	struct rule rule = arch_entry_rule(arch);
	rule.cfa.offset += frame_bytes;
	if (frame_bytes && arch->has_link_register)
		rule_saved_at(&rule, arch->dwarf_return, -frame_bytes);
	rule.frame_record = frame_bytes && arch->word_bytes == 8;
	rule.passes_fp = !frame_bytes;
	// Only its caller, which is C, may need the frame pointer back.
	if (is_return && arch == &arch_x86_64 && str_eq(function->name, "crosscall2"))
		rule_saved_at(&rule, arch->dwarf_fp, -2 * (int32_t)arch->word_bytes);
	rule.kind = is_callback ? RULE_STACK_SWITCH : RULE_STEP;
	rule.role = is_callback ? ROLE_GO_CALLBACK : ROLE_NONE;
	return rule;
}

// V8's builtins run in the frame of the JavaScript function that they serve, or build one like it.
// Stripped, as in Debian's libnode, they are V8's only code without unwind tables.
static bool is_runtime_stub(struct rule_finder *finder, const struct symbol *function)
{
	const struct symbol_vec *symbols = &finder->binary->symbols.sized;
	if (function->name)
		return str_starts(function->name, "Builtins_") ||
		       str_starts(function->name, "v8_Default_embedded_blob");
	for (; finder->symbols_seen < symbols->len; finder->symbols_seen++)
		if (str_starts(symbols->at[finder->symbols_seen].name, "_ZN2v88internal7Isolate"))
			return finder->binary->eh_frame.left;
	return false;
}

// It is the start of a function, or code without a table.
static bool is_fiber_exit(struct rule_finder *finder, const struct symbol *function,
			  uint64_t address)
{
	const struct binary *binary = finder->binary;
	const struct code_span *span = code_spans_find(&binary->spans, address);
	return !binary->file.arch->has_thumb && (!span || !span->entry || span->start == address) &&
	       !is_runtime_stub(finder, function) && code_is_fiber_exit(&finder->reader, address);
}

static struct rule rule_find(struct rule_finder *finder, uint64_t address, bool is_return)
{
	struct binary *binary = finder->binary;
	const struct arch *arch = binary->file.arch;
	struct rule rule = { .kind = RULE_NONE };
	struct go_function go;
	if (!arch)
		return rule;
	if (arch->signal_rule &&
	    arch->signal_rule(elf_file_bytes_at(&binary->file, address), &rule)) {
		rule.signal_frame = true;
		return rule;
	}
	uint64_t within = address - is_return;
	// Go leaves this function's first address where a goroutine has left its stack.
	if (go_table_function(&binary->go, address, &go) && go.start == address &&
	    str_eq(go.name, "runtime.systemstack_switch"))
		within = address;
	if (go_table_function(&binary->go, within, &go)) {
		rule = go_rule(binary, &go, within, is_return);
		rule.is_planted = is_return && within == address;
		return rule;
	}
	struct symbol function = binary_function(binary, within);
	if (is_entry_code(binary, within, &function) || is_jumped_to_by_entry(finder, &function))
		return (struct rule){ .kind = RULE_ROOT };
	if (is_return && is_fiber_exit(finder, &function, address))
		return (struct rule){ .kind = RULE_ROOT, .is_planted = true };

	bool covered = cfi_rule(finder->eh_frame, arch, within, &rule) ||
		       (binary_dwarf(binary) &&
			cfi_rule(dwarf_getcfi(binary->dwarf), arch, within, &rule));
	if (covered && rule.kind != RULE_NONE)
		return is_return ? rule : leaf_corrected(finder, function, address, &rule);
	if (binary_is_stub(binary, within))
		return arch_entry_rule(arch);
	if (is_return && arch->has_back_chain && !covered)
		return exits_thread(&binary->file, address) ? (struct rule){ .kind = RULE_ROOT }
							    : arch_frame_pointer_rule(arch);
	// An exception table holds only at calls: it knows nothing of prologues and epilogues.
	if ((is_return && exidx_rule(&binary->file, within, &rule)) ||
	    (!is_runtime_stub(finder, &function) &&
	     code_reader_rule(&finder->reader, &function, address, is_return, &rule)) ||
	    exidx_rule(&binary->file, within, &rule))
		return rule;
	return covered ? (struct rule){ .kind = RULE_NONE } : arch_frame_pointer_rule(arch);
}

// Reading the code costs a miss in the cache, and the middle of a long function is no trampoline.
static bool may_be_trampoline(const struct binary *binary, const struct code_span *span,
			      uint64_t address)
{
	const struct arch *arch = binary->file.arch;
	struct rule ignored;
	return arch->signal_rule &&
	       (span->end - span->start <= TRAMPOLINE_MAX_BYTES || address == span->end) &&
	       arch->signal_rule(elf_file_bytes_at(&binary->file, address), &ignored);
}

// What follows a function without one may be the exit of a fiber.
static bool ends_with_direct_call(const struct binary *binary, uint64_t end)
{
	return arch_direct_call(binary->file.arch,
				elf_file_bytes_at(&binary->file, end - DIRECT_CALL_LOOKBACK),
				&(int64_t){ 0 });
}

bool rule_finder_find_plain(const struct rule_finder *finder, uint64_t address, bool is_return,
			    struct rule *rule)
{
	const struct binary *binary = finder->binary;
	uint64_t within = address - is_return;
	const struct code_span *span = code_spans_find(&binary->spans, within);
	struct frame_entry entry;
	struct go_function go;
	if (!span || within - binary->file.header.e_entry < ENTRY_CODE_BYTES ||
	    go_table_function(&binary->go, within, &go) ||
	    !frame_entry_read(&entry, &binary->file, binary->eh_frame, span) ||
	    !cfi_plain_rule(&entry, &binary->file, within, rule) ||
	    may_be_trampoline(binary, span, address) ||
	    (address == span->end && !ends_with_direct_call(binary, address)) ||
	    (finder->measures && rule->cfa.base != binary->file.arch->dwarf_sp))
		return false;
	rule_abridge(rule, binary->file.arch);
	return true;
}

struct rule rule_finder_find(struct rule_finder *finder, uint64_t address, bool is_return)
{
	struct rule rule;
	if (rule_finder_find_plain(finder, address, is_return, &rule))
		return rule;
	rule = rule_find(finder, address, is_return);
	if (finder->measures && rule.kind == RULE_STEP && rule.cfa.base < DWARF_REGS &&
	    rule.cfa.base != finder->binary->file.arch->dwarf_sp) {
		struct symbol function = binary_function(finder->binary, address - is_return);
		code_reader_measure(&finder->reader, &function, address, is_return, &rule);
	}
	if (finder->binary->file.arch)
		rule_abridge(&rule, finder->binary->file.arch);
	return rule;
}
