#include "host/binary/function_lines.h"

#include <dwarf.h>

#include "host/binary/dwarf_index.h"
#include "sonde/digest.h"

// The rows of a unit's line table, and the innermost function that each belongs to.
struct table {
	Dwarf_Lines *rows;
	size_t count;
	Dwarf_Die **owners;
};

// Where some of a function's own code is in the source.
struct position {
	const void *declaration;
	const char *file;
	uint32_t line;
	uint64_t name, spot;	// a hash of the name and file; and the line and column
	uintptr_t closure_unit; // that has the declaration; 0 unless it is one of Rust's closures
};

VEC_DECLARE(positions, struct position);

static void rows_claim(struct table *table, struct owned_range range, Dwarf_Die *owner)
{
	for (size_t row = dwarf_first_row_from(table->rows, table->count, range.start);
	     row < table->count && dwarf_row_address(table->rows, row) < range.end; row++)
		table->owners[row] = owner;
}

// Inner calls come after outer ones. Of functions with the same code, lookups find the last here.
static void owners_find(struct table *table, struct die_scope *unit)
{
	VEC_EACH(range, &unit->ranges)
		rows_claim(table, *range, &unit->inner.at[range->owner].die);
	VEC_EACH(function, &unit->inner)
		VEC_EACH(range, &function->ranges)
			rows_claim(table, *range, &function->inner.at[range->owner].die);
	// A function's opening line can lie within a call that is inlined at its very start.
	VEC_EACH(range, &unit->ranges) {
		size_t end = dwarf_first_row_from(table->rows, table->count, range->start + 1);
		if (end && dwarf_row_address(table->rows, end - 1) == range->start &&
		    table->owners[end - 1] != &unit->inner.at[range->owner].die)
			table->owners[end - 1] = NULL;
	}
}

static uint32_t root_of(const struct function_lines *lines, uint32_t number)
{
	while (lines->all.at[number - 1].same_as)
		number = lines->all.at[number - 1].same_as;
	return number;
}

// The older stands for both, so that chains stay short.
static void join(struct function_lines *lines, uint32_t a, uint32_t b)
{
	a = root_of(lines, a);
	b = root_of(lines, b);
	if (a == b)
		return;
	struct function_line *kept = &lines->all.at[MIN(a, b) - 1];
	struct function_line *other = &lines->all.at[MAX(a, b) - 1];
	kept->line = MIN(kept->line, other->line);
	other->same_as = MIN(a, b);
}

static void position_add(struct positions *positions, Dwarf_Die *die,
			 const struct source_frame *function, uint32_t column)
{
	if (!function->name || !function->file || !function->line)
		return;
	uint64_t name = XXH3_64bits(function->name, strlen(function->name));
	struct position position = {
		function->declaration,
		function->file,
		function->line,
		XXH3_64bits_withSeed(function->file, strlen(function->file), name),
		// In C, a file has only one function of a name.
		function->language == LANGUAGE_C ? 0 : (uint64_t)function->line << 32 | column,
		function->closure ? (uintptr_t)dwarf_declaration(*die).cu : 0,
	};
	VEC_PUSH(positions, position);
}

// Gives the number of the function, or 0 if that is known to be in another file.
static uint32_t line_note(struct function_lines *lines, const struct position *position)
{
	struct map_slot *slot = map_claim(&lines->by_die, (uintptr_t)position->declaration, 0);
	if (!slot->value)
		slot->value = 1 + VEC_PUSH(&lines->all, { position->file, position->line });
	struct function_line *known = &lines->all.at[root_of(lines, (uint32_t)slot->value) - 1];
	if (known->file != position->file && !str_eq(known->file, position->file))
		return 0;
	known->line = MIN(known->line, position->line);
	return (uint32_t)slot->value;
}

static struct map_slot *owner_slot(struct map *owners, const struct position *position)
{
	return map_claim(owners, position->name ^ position->closure_unit, position->spot);
}

// Numbers the closures that not even their lines tell apart.
static void ordinals_give(struct function_lines *lines, const struct positions *positions)
{
	SCOPED(map_deinit) struct map counts = { 0 };
	VEC_EACH(position, positions) {
		uint64_t number = map_get(&lines->by_die, (uintptr_t)position->declaration, 0);
		struct function_line *own = &lines->all.at[root_of(lines, (uint32_t)number) - 1];
		if (!position->closure_unit || own->ordinal)
			continue;
		struct map_slot *count =
			map_claim(&counts, position->name ^ position->closure_unit, own->line);
		own->ordinal = (uint32_t)++count->value;
	}
}

static void positions_take(struct function_lines *lines, const struct positions *positions)
{
	const uint64_t several = 1;
	SCOPED(map_deinit) struct map owners = { 0 };
	VEC_EACH(position, positions) {
		uint64_t owner = position->closure_unit ? (uintptr_t)position->declaration : 2;
		struct map_slot *slot = owner_slot(&owners, position);
		slot->value = !slot->value || slot->value == owner ? owner : several;
	}
	VEC_EACH(position, positions) {
		uint32_t number = owner_slot(&owners, position)->value == several
					  ? 0
					  : line_note(lines, position);
		if (!number)
			continue;
		struct map_slot *slot =
			map_claim(&lines->by_position, position->name, position->spot);
		slot->value = slot->value ? slot->value : number;
		join(lines, number, (uint32_t)slot->value);
	}
	// A macro's lines must do for a function that has no others.
	size_t placed = lines->all.len;
	VEC_EACH(position, positions) {
		uint64_t number = map_get(&lines->by_die, (uintptr_t)position->declaration, 0);
		if (!number || number > placed)
			line_note(lines, position);
	}
	ordinals_give(lines, positions);
}

// Of the rows at one address, only the last is that of the instruction.
static void rows_add(struct positions *positions, struct dwarf_names *names,
		     const struct table *table, Dwarf_Die *unit)
{
	struct source_frame function = { 0 };
	const Dwarf_Die *described = NULL;
	for (size_t i = 0; i + 1 < table->count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(table->rows, i);
		int line = 0;
		int column = 0;
		if (!table->owners[i] ||
		    dwarf_row_address(table->rows, i) == dwarf_row_address(table->rows, i + 1))
			continue;
		if (table->owners[i] != described)
			dwarf_names_describe(names, table->owners[i], &function);
		described = table->owners[i];
		if (!function.declaration)
			continue;
		dwarf_lineno(row, &line);
		dwarf_linecol(row, &column);
		function.file = dwarf_names_path(names, unit, dwarf_linesrc(row, NULL, NULL));
		function.line = (uint32_t)line;
		position_add(positions, table->owners[i], &function, (uint32_t)column);
	}
}

// A function may have no instruction of its own, and only calls that are inlined into it.
static void calls_add(struct positions *positions, struct dwarf_names *names,
		      struct die_scope *function)
{
	VEC_EACH(call, &function->inner) {
		Dwarf_Attribute attribute;
		struct source_frame caller = { 0 };
		Dwarf_Die *die =
			call->caller ? &function->inner.at[call->caller - 1].die : &function->die;
		dwarf_names_describe(names, die, &caller);
		if (!caller.declaration)
			continue;
		caller.file = dwarf_names_file(names,
					       dwarf_attr(&call->die, DW_AT_call_file, &attribute));
		caller.line = dwarf_number(dwarf_attr(&call->die, DW_AT_call_line, &attribute));
		position_add(positions, die, &caller,
			     dwarf_number(dwarf_attr(&call->die, DW_AT_call_column, &attribute)));
	}
}

void function_lines_add(struct function_lines *lines, struct dwarf_names *names,
			struct die_scope *unit)
{
	struct table table = { 0 };
	struct positions positions = { 0 };
	if (dwarf_getsrclines(&unit->die, &table.rows, &table.count) != 0)
		return;
	table.owners = mem_zalloc(table.count, sizeof(Dwarf_Die *));
	owners_find(&table, unit);
	// Calls come first, since they are surer of a function's file.
	VEC_EACH(function, &unit->inner)
		calls_add(&positions, names, function);
	rows_add(&positions, names, &table, &unit->die);
	positions_take(lines, &positions);
	VEC_FREE(&positions);
	free(table.owners);
}

void function_lines_deinit(struct function_lines *lines)
{
	VEC_FREE(&lines->all);
	map_deinit(&lines->by_die);
	map_deinit(&lines->by_position);
}

void function_lines_fill(const struct function_lines *lines, struct source_frame *frame)
{
	uint32_t number = (uint32_t)map_get(&lines->by_die, (uintptr_t)frame->declaration, 0);
	if (!number)
		return;
	const struct function_line *found = &lines->all.at[root_of(lines, number) - 1];
	frame->function_file = found->file;
	frame->function_line = found->line;
	frame->ordinal = found->ordinal > 1 ? found->ordinal : 0;
}
