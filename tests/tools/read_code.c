// read_code FILE [named|stripped]: holds the rules that the code reader finds against the file's
// own unwind tables, at every instruction of every named function. Prints each that differs, each
// call without a rule, and at the end how many agree, how many have no rule, and how many differ.
#include <inttypes.h>

#include "host/unwind/cfi.h"
#include "host/unwind/code_search.h"
#include "host/unwind/rule_finder.h"

enum verdict {
	AGREES,
	UNKNOWN,
	DIFFERS,
	INCOMPARABLE,
	VERDICT_COUNT
};

// Where the return address is, from the register that the CFA counts from; false if not in memory.
static bool return_slot(const struct rule *rule, int64_t *offset)
{
	struct rule_value value = rule->regs[rule->return_column];
	*offset = value.offset + (value.base == BASE_CFA ? (int64_t)rule->cfa.offset : 0);
	return rule->restored >> rule->return_column & 1 && value.load;
}

static enum verdict judge(const struct arch *arch, const struct rule *table,
			  const struct rule *read, bool is_return)
{
	int64_t theirs;
	int64_t ours = 0;
	if (read->kind != RULE_STEP)
		return DIFFERS;
	if (table->cfa.base != read->cfa.base || table->cfa.load || read->cfa.load)
		return INCOMPARABLE;
	// Until the first call, the link register and its copy are as good as each other.
	bool in_memory = return_slot(table, &theirs) && return_slot(read, &ours);
	return table->cfa.offset - arch->cfa_bias == read->cfa.offset &&
			       (in_memory ? theirs == ours : !is_return)
		       ? AGREES
		       : DIFFERS;
}

static enum verdict address_check(struct rule_finder *finder, const struct symbol *function,
				  uint64_t address, bool is_return)
{
	struct binary *binary = finder->binary;
	const struct arch *arch = binary->file.arch;
	struct rule table = { 0 };
	struct rule read;
	if (!cfi_rule(finder->eh_frame, arch, address - is_return, &table) && binary_dwarf(binary))
		cfi_rule(dwarf_getcfi(binary->dwarf), arch, address - is_return, &table);
	if (table.kind != RULE_STEP || table.signal_frame)
		return INCOMPARABLE;
	if (!code_reader_rule(&finder->reader, function, address, is_return, &read)) {
		if (is_return)
			printf("%" PRIx64 " (return): no rule\n", address);
		return UNKNOWN;
	}
	enum verdict verdict = judge(arch, &table, &read, is_return);
	if (verdict == DIFFERS)
		printf("%" PRIx64 "%s: table %d, code %d\n", address, is_return ? " (return)" : "",
		       table.cfa.offset - arch->cfa_bias,
		       read.kind == RULE_STEP ? read.cfa.offset : -1);
	return verdict;
}

// Only what can be reached is checked, since constants may lie among the instructions.
static void function_check(struct rule_finder *finder, struct disassembler *disassembler,
			   const struct symbol *function, bool stripped, uint64_t *counts)
{
	const struct symbol *given = stripped ? &(struct symbol){ 0 } : function;
	SCOPED(map_deinit) struct map seen = { 0 };
	struct u64_vec ways = { 0 };
	VEC_PUSH(&ways, function->start | function->is_thumb);
	while (ways.len) {
		uint64_t at = ways.at[--ways.len];
		struct effect effect;
		if (at < function->start || at >= function->end || map_claim(&seen, at, 0)->value++)
			continue;
		effect_at(disassembler, at, &effect);
		counts[address_check(finder, given, at - function->is_thumb, false)]++;
		if (effect.flow == FLOW_CALL)
			counts[address_check(finder, given, effect.next - function->is_thumb,
					     true)]++;
		if (effect.skip)
			VEC_PUSH(&ways, effect.skip);
		if (effect.flow == FLOW_BRANCH || effect.flow == FLOW_JUMP)
			VEC_PUSH(&ways, effect.target);
		if (effect.flow < FLOW_JUMP ||
		    (effect.flow == FLOW_CALL &&
		     code_search_returns(&finder->reader, effect.target)))
			VEC_PUSH(&ways, effect.next);
	}
	VEC_FREE(&ways);
}

int main(int argc, char **argv)
{
	SCOPED(binary_close) struct binary binary = { 0 };
	if (argc < 2 || binary_open(&binary, argv[1], NULL) || !binary.file.arch)
		return 2;
	SCOPED(rule_finder_deinit) struct rule_finder finder;
	SCOPED(disassembler_deinit) struct disassembler disassembler;
	uint64_t counts[VERDICT_COUNT] = { 0 };
	rule_finder_init(&finder, &binary);
	disassembler_init(&disassembler, &binary.file, false);
	for (size_t i = 0; i < binary.symbols.sized.len; i++) {
		finder.reader.steps_left = UINT32_MAX;
		function_check(&finder, &disassembler, &binary.symbols.sized.at[i],
			       argc > 2 && str_eq(argv[2], "stripped"), counts);
	}
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", counts[AGREES], counts[UNKNOWN],
	       counts[DIFFERS]);
	return 0;
}
