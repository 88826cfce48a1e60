#include "host/binary/kallsyms.h"

// Symbols have no sizes. Code further than this from one belongs to something else.
#define FUNCTION_MAX_BYTES (128 * KIB)

static int symbol_compare(const void *left, const void *right)
{
	const struct kernel_symbol *a = left;
	const struct kernel_symbol *b = right;
	if (a->start != b->start)
		return ORDER(a->start, b->start);
	// The last of equals is used: the one with the fewest underscores, which is no section
	// marker.
	int order = ORDER(strspn(b->name, "_"), strspn(a->name, "_"));
	return order ? order : ORDER(a->name, b->name);
}

void kallsyms_parse(struct kallsyms *table)
{
	for (char *rest = buf_text(&table->text); rest;) {
		char *line = strsep(&rest, "\n");
		uint64_t start = strtoull(line, &line, 16);
		if (!start || strnlen(line, 4) < 4)
			continue;
		line += 3;
		const char *name = strsep(&line, "\t");

		if (*name != '$')
			VEC_PUSH(&table->symbols, { start, name, line });
	}
	VEC_SORT(&table->symbols, symbol_compare);
}

void kallsyms_deinit(struct kallsyms *table)
{
	buf_deinit(&table->text);
	VEC_FREE(&table->symbols);
}

const struct kernel_symbol *kallsyms_find(const struct kallsyms *table, uint64_t address)
{
	size_t before = VEC_COUNT_UP_TO(&table->symbols, start, address);
	const struct kernel_symbol *symbol = before ? &table->symbols.at[before - 1] : NULL;
	if (!symbol || address - symbol->start > FUNCTION_MAX_BYTES ||
	    str_eq(symbol->name, "_etext") || str_eq(symbol->name, "_einittext"))
		return NULL;
	return symbol;
}
