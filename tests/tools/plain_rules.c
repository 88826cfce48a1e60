// plain_rules FILE: reads rules from .eh_frame both with sonde's quick reader and with libdw, and
// prints how many agree, how many it left to libdw, and how many differ.
#include <inttypes.h>

#include "host/unwind/cfi.h"
#include "host/unwind/rule_finder.h"

#define STRIDE_BYTES 37

static bool values_equal(struct rule_value a, struct rule_value b)
{
	return a.base == b.base && a.load == b.load && a.offset == b.offset && a.after == b.after;
}

// libdw also says that the caller's sp is the CFA, which a walk takes for granted.
static bool rules_equal(const struct arch *arch, const struct rule *ours, const struct rule *theirs)
{
	uint64_t restored = theirs->restored;
	if (values_equal(theirs->regs[arch->dwarf_sp], (struct rule_value){ .base = BASE_CFA }))
		restored &= ~(UINT64_C(1) << arch->dwarf_sp);
	bool equal = ours->kind == theirs->kind && ours->signal_frame == theirs->signal_frame &&
		     ours->return_column == theirs->return_column && ours->restored == restored &&
		     values_equal(ours->cfa, theirs->cfa);
	for (unsigned reg = 0; reg < DWARF_REGS; reg++)
		equal &= !(restored >> reg & 1) || values_equal(ours->regs[reg], theirs->regs[reg]);
	return equal;
}

int main(int argc, char **argv)
{
	SCOPED(binary_close) struct binary binary = { 0 };
	if (argc < 2 || binary_open(&binary, argv[1], NULL) || !binary.file.arch)
		return 2;
	SCOPED(rule_finder_deinit) struct rule_finder finder;
	uint64_t agree = 0;
	uint64_t left = 0;
	uint64_t differ = 0;
	rule_finder_init(&finder, &binary);
	for (size_t i = 0; i < binary.spans.len; i++) {
		const struct code_span *span = &binary.spans.at[i];
		for (uint64_t at = span->start + i % STRIDE_BYTES; at < span->end;
		     at += STRIDE_BYTES) {
			struct rule ours;
			struct rule theirs;
			if (!rule_finder_find_plain(&finder, at, false, &ours))
				left++;
			else if (cfi_rule(finder.eh_frame, binary.file.arch, at, &theirs) &&
				 rules_equal(binary.file.arch, &ours, &theirs))
				agree++;
			else
				differ++;
		}
	}
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", agree, left, differ);
	return 0;
}
