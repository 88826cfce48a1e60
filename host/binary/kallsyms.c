#include "host/binary/kallsyms.h"

#include "host/base/sort.h"

// Symbols have no sizes. Code further than this from one belongs to something else.
#define FUNCTION_MAX_BYTES (128 * KIB)

// strtoull would take most of the time for a table of 200,000 lines.
static uint64_t hex_take(char **text)
{
	uint64_t value = 0;
	for (unsigned digit; (digit = (unsigned char)**text) - '0' < 10 || digit - 'a' < 6; ++*text)
		value = value << 4 | ((digit & 15) + 9 * (digit >> 6));
	return value;
}

void kallsyms_parse(struct kallsyms *table)
{
	for (char *rest = buf_text(&table->text); rest;) {
		char *line = strsep(&rest, "\n");
		uint64_t start = hex_take(&line);
		if (!start || strnlen(line, 4) < 4)
			continue;
		line += 3;
		const char *name = strsep(&line, "\t");

		if (*name != '$')
			VEC_PUSH(&table->symbols, { start, name, line });
	}
	VEC_SORT_BY_KEY(&table->symbols);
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
	// Of aliases, the one with the fewest underscores is no section marker.
	while (before-- && table->symbols.at[before].start == symbol->start)
		if (strspn(table->symbols.at[before].name, "_") < strspn(symbol->name, "_"))
			symbol = &table->symbols.at[before];
	if (!symbol || address - symbol->start > FUNCTION_MAX_BYTES ||
	    str_eq(symbol->name, "_etext") || str_eq(symbol->name, "_einittext"))
		return NULL;
	return symbol;
}
