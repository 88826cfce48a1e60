#include "host/binary/kallsyms.h"

#include <endian.h>

#include "host/base/sort.h"

// Symbols have no sizes. Code further than this from one belongs to something else.
#define FUNCTION_MAX_BYTES (128 * KIB)
#define TYPE_BYTES 3 // a letter between two spaces
#define USUAL_LINE_BYTES 32
#define EACH_BYTE UINT64_C(0x0101010101010101)

// Eight digits at once; false if they are not that. strtoull would take most of the time.
static bool hex_eight_take(const uint8_t *text, uint64_t *value)
{
	uint64_t digits;
	memcpy(&digits, text, sizeof(digits));
	digits = be64toh(digits);
	uint64_t letters = digits >> 6 & EACH_BYTE;
	uint64_t nibbles = ((digits & 15 * EACH_BYTE) + 9 * letters) & 15 * EACH_BYTE;
	uint64_t above_nine = (nibbles + 6 * EACH_BYTE) >> 4 & EACH_BYTE;
	if (digits != nibbles + '0' * EACH_BYTE + ('a' - '0' - 10) * above_nine)
		return false;
	nibbles = (nibbles | nibbles >> 4) & UINT64_C(0x00ff00ff00ff00ff);
	nibbles = (nibbles | nibbles >> 8) & UINT64_C(0x0000ffff0000ffff);
	*value = *value << 32 | (uint32_t)(nibbles | nibbles >> 16);
	return true;
}

static uint64_t hex_take(const uint8_t **text, const uint8_t *end)
{
	uint64_t value = 0;
	const uint8_t *at = *text;
	while (end - at >= 8 && *at != ' ' && hex_eight_take(at, &value))
		at += 8;
	for (unsigned digit; at < end && ((digit = *at) - '0' < 10 || digit - 'a' < 6); at++)
		value = value << 4 | ((digit & 15) + 9 * (digit >> 6));
	*text = at;
	return value;
}

static const uint8_t *line_end(const struct kallsyms *table, const uint8_t *at)
{
	const uint8_t *end = memchr(at, '\n', (size_t)(table->text_end - at));
	return end ? end : table->text_end;
}

void kallsyms_parse(struct kallsyms *table, struct cursor text)
{
	if (!text.left)
		return;
	table->text_end = text.at + text.left;
	VEC_RESERVE(&table->lines, text.left / USUAL_LINE_BYTES);
	for (const uint8_t *at = text.at; at < table->text_end;) {
		const uint8_t *end = line_end(table, at);
		uint64_t start = hex_take(&at, end);
		if (start && end - at > TYPE_BYTES && at[TYPE_BYTES] != '$')
			VEC_PUSH(&table->lines, { start, at + TYPE_BYTES });
		at = end + (end < table->text_end);
	}
	VEC_SORT_BY_KEY(&table->lines);
}

void kallsyms_deinit(struct kallsyms *table)
{
	VEC_FREE(&table->lines);
	map_deinit_owning(&table->symbols);
}

const struct kernel_symbol *kallsyms_at(struct kallsyms *table, size_t line)
{
	struct map_slot *slot = map_claim(&table->symbols, line, 0);
	if (slot->pointer)
		return slot->pointer;
	const struct kallsyms_line *from = &table->lines.at[line];
	size_t len = (size_t)(line_end(table, from->name) - from->name);
	struct kernel_symbol *symbol = slot->pointer = mem_zalloc(1, sizeof(*symbol) + len + 1);
	char *rest = memcpy(symbol + 1, from->name, len);
	symbol->start = from->start;
	symbol->name = strsep(&rest, "\t");
	symbol->module = rest;
	return symbol;
}

const struct kernel_symbol *kallsyms_find(struct kallsyms *table, uint64_t address)
{
	size_t before = VEC_COUNT_UP_TO(&table->lines, start, address);
	const struct kernel_symbol *symbol = before ? kallsyms_at(table, before - 1) : NULL;
	// Of aliases, the one with the fewest underscores is no section marker.
	while (before-- && table->lines.at[before].start == symbol->start)
		if (strspn(kallsyms_at(table, before)->name, "_") < strspn(symbol->name, "_"))
			symbol = kallsyms_at(table, before);
	if (!symbol || address - symbol->start > FUNCTION_MAX_BYTES ||
	    str_eq(symbol->name, "_etext") || str_eq(symbol->name, "_einittext"))
		return NULL;
	return symbol;
}

const struct kernel_symbol *kallsyms_named(struct kallsyms *table, const char *name)
{
	size_t len = strlen(name);
	for (size_t line = 0; line < table->lines.len; line++) {
		const uint8_t *at = table->lines.at[line].name;
		if ((size_t)(line_end(table, at) - at) == len && memcmp(at, name, len) == 0)
			return kallsyms_at(table, line);
	}
	return NULL;
}
