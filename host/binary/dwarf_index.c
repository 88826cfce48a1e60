#include "host/binary/dwarf_index.h"

#include <dwarf.h>

#include "host/base/sort.h"

#define DIE_DEPTH_MAX 1024
// An inline function can be in each of thousands.
#define UNITS_AT_ADDRESS_MAX 8

// The linker leaves code that it discarded at 0 or 1.
static void range_add(struct die_scope *scope, uint64_t start, uint64_t end, size_t owner)
{
	if (start > 1 && end > start)
		VEC_PUSH(&scope->ranges, { start, end, 0, (uint32_t)owner });
}

// False if it has no code.
static bool scope_add(struct die_scope *parent, Dwarf_Die *die, uint32_t caller)
{
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
	size_t before = parent->ranges.len;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		range_add(parent, start, end, parent->inner.len);
	if (parent->ranges.len > before)
		VEC_PUSH(&parent->inner, { .die = *die, .caller = caller });
	return parent->ranges.len > before;
}

struct step {
	Dwarf_Die die;
	uint32_t caller;
};

// Adds every DIE with the tag, in pre-order. What belongs to a nested function is not inlined here.
static void scope_gather(struct die_scope *scope, Dwarf_Die root, int tag)
{
	VEC(struct step) path = { 0 };
	struct step at = { 0 };
	bool more = dwarf_child(&root, &at.die) == 0;
	while (more) {
		int found = dwarf_tag(&at.die);
		struct step inner = { .caller = at.caller };
		Dwarf_Die next;
		if (found == tag && scope_add(scope, &at.die, at.caller))
			inner.caller = (uint32_t)scope->inner.len;
		else if (tag == DW_TAG_subprogram
				 ? found == tag && !dwarf_hasattr(&at.die, DW_AT_declaration)
				 : found == DW_TAG_call_site || found == DW_TAG_GNU_call_site)
			VEC_PUSH(&scope->codeless, at.die);
		if ((tag == DW_TAG_subprogram || found != DW_TAG_subprogram) &&
		    path.len < DIE_DEPTH_MAX && dwarf_child(&at.die, &inner.die) == 0) {
			VEC_PUSH(&path, at);
			at = inner;
			continue;
		}
		while (!(more = dwarf_siblingof(&at.die, &next) == 0) && path.len)
			at = path.at[--path.len];
		at.die = next;
	}
	VEC_FREE(&path);
}

// Reversed first, since a search goes from the last range to the first.
static void scope_sort(struct die_scope *scope)
{
	struct owned_range *ranges = scope->ranges.at;
	for (size_t low = 0, high = scope->ranges.len; low + 1 < high; low++) {
		struct owned_range first = ranges[low];
		ranges[low] = ranges[--high];
		ranges[high] = first;
	}
	ranges_sort(&scope->ranges);
}

// Of overlapping ranges, the one that starts last; of equal ones, the first that was declared.
static struct die_scope *scope_find(struct die_scope *scope, uint64_t address)
{
	struct range_search search = ranges_around(&scope->ranges, address);
	const struct owned_range *range = range_search_next(&search);
	return range ? &scope->inner.at[range->owner] : NULL;
}

struct listing {
	uint64_t unit, start, len;
};

void dwarf_index_prepare(struct dwarf_index *index, Dwarf *dwarf)
{
	struct die_scope *listed = &index->listed;
	Dwarf_Aranges *table;
	size_t count;
	if (listed->is_read)
		return;
	listed->is_read = true;
	if (dwarf_getaranges(dwarf, &table, &count) != 0)
		return;
	// Sorted by unit, so that they are numbered as they were declared.
	VEC(struct listing) listings = { 0 };
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word len;
		Dwarf_Off unit;
		if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &len, &unit) == 0)
			VEC_PUSH(&listings, { unit, start, len });
	}
	VEC_SORT_BY_KEY(&listings);
	for (size_t i = 0; i < listings.len; i++) {
		const struct listing *at = &listings.at[i];
		Dwarf_Die die;
		if (!dwarf_offdie(dwarf, at->unit, &die))
			continue;
		if (!listed->inner.len || VEC_LAST(&listed->inner).die.addr != die.addr)
			VEC_PUSH(&listed->inner, { .die = die });
		range_add(listed, at->start, at->start + at->len, listed->inner.len - 1);
	}
	VEC_FREE(&listings);
	scope_sort(listed);
}

static void units_read(struct dwarf_index *index, Dwarf *dwarf)
{
	Dwarf_Die die;
	if (index->units.is_read)
		return;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
		scope_add(&index->units, &die, 0);
	scope_sort(&index->units);
	index->units.is_read = true;
}

static struct die_scope *unit_find(struct dwarf_index *index, Dwarf *dwarf, uint64_t address)
{
	dwarf_index_prepare(index, dwarf);
	struct die_scope *unit = scope_find(&index->listed, address);
	if (unit)
		return unit;
	units_read(index, dwarf);
	return scope_find(&index->units, address);
}

static void function_read(struct die_scope *function)
{
	if (!function->is_read)
		scope_gather(function, function->die, DW_TAG_inlined_subroutine);
	function->is_read = true;
}

static struct die_scope *function_find(struct dwarf_index *index, struct die_scope *unit,
				       uint64_t address)
{
	if (!unit->is_read) {
		Dwarf_Die split = { 0 };
		uint8_t type = 0;
		split_unit_provide(&index->split, unit->die.cu);
		dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
		scope_gather(unit, type == DW_UT_skeleton && split.addr ? split : unit->die,
			     DW_TAG_subprogram);
		scope_sort(unit);
		unit->is_read = true;
	}
	struct die_scope *function = scope_find(unit, address);
	if (function)
		function_read(function);
	return function;
}

struct die_scope *dwarf_index_scope(struct dwarf_index *index, Dwarf *dwarf, uint64_t address,
				    struct die_scope **unit)
{
	*unit = unit_find(index, dwarf, address);
	return *unit ? function_find(index, *unit, address) : NULL;
}

static void declarations_fill(struct dwarf_index *index, struct die_scope *unit,
			      struct source_frames *frames)
{
	VEC_EACH(frame, frames) {
		if (frame->declaration && !unit->is_surveyed) {
			VEC_EACH(function, &unit->inner)
				function_read(function);
			function_lines_add(&index->function_lines, &index->names, unit);
			unit->is_surveyed = true;
		}
		function_lines_fill(&index->function_lines, frame);
	}
}

static void inlined_add(struct dwarf_index *index, Dwarf_Die *call, struct source_frames *frames)
{
	Dwarf_Attribute attribute;
	struct source_frame frame = { 0 };
	VEC_LAST(frames).file =
		dwarf_names_file(&index->names, dwarf_attr(call, DW_AT_call_file, &attribute));
	VEC_LAST(frames).line = dwarf_number(dwarf_attr(call, DW_AT_call_line, &attribute));
	dwarf_names_describe(&index->names, call, &frame);
	VEC_PUSH(frames, frame);
}

void dwarf_index_frames(struct dwarf_index *index, Dwarf *dwarf, uint64_t address,
			struct source_frames *frames)
{
	struct die_scope *unit = unit_find(index, dwarf, address);
	if (!unit)
		return;
	struct die_scope *function = function_find(index, unit, address);
	VEC_PUSH(frames, { 0 });
	if (function) {
		dwarf_names_describe(&index->names, &function->die, &VEC_LAST(frames));
		uint32_t last_owner = UINT32_MAX;
		VEC_EACH(range, &function->ranges) {
			if (address < range->start || address >= range->end ||
			    range->owner == last_owner || frames->len >= DIE_DEPTH_MAX)
				continue;
			last_owner = range->owner;
			inlined_add(index, &function->inner.at[range->owner].die, frames);
		}
	}
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int line = 0;
	if (row && dwarf_lineno(row, &line) == 0) {
		VEC_LAST(frames).file =
			dwarf_names_path(&index->names, &unit->die, dwarf_linesrc(row, NULL, NULL));
		VEC_LAST(frames).line = (uint32_t)line;
	}
	declarations_fill(index, unit, frames);
}

void dwarf_index_functions_at(struct dwarf_index *index, Dwarf *dwarf, uint64_t start,
			      struct source_frames *functions)
{
	unit_find(index, dwarf, start);
	struct die_scope *all = scope_find(&index->listed, start) ? &index->listed : &index->units;
	struct range_search units = ranges_around(&all->ranges, start);
	const struct die_scope *last = NULL;
	size_t tried = 0;
	for (const struct owned_range *at; (at = range_search_next(&units));) {
		struct die_scope *unit = &all->inner.at[at->owner];
		if (unit == last || tried++ >= UNITS_AT_ADDRESS_MAX ||
		    dwarf_srclang(&unit->die) == DW_LANG_Mips_Assembler)
			continue;
		last = unit;
		function_find(index, unit, start);
		struct range_search search = ranges_around(&unit->ranges, start);
		for (const struct owned_range *range; (range = range_search_next(&search));) {
			struct source_frame function = { 0 };
			dwarf_names_describe(&index->names, &unit->inner.at[range->owner].die,
					     &function);
			if (range->start == start && function.name)
				VEC_PUSH(functions, function);
		}
	}
}

void dwarf_index_own_line(struct dwarf_index *index, Dwarf *dwarf, uint64_t address,
			  struct source_frame *innermost)
{
	struct die_scope *unit = unit_find(index, dwarf, address);
	Dwarf_Lines *rows;
	size_t count;
	if (!unit || !innermost->function_file || dwarf_getsrclines(&unit->die, &rows, &count) != 0)
		return;
	size_t end = dwarf_first_row_from(rows, count, address + 1);
	uint32_t best = UINT32_MAX;
	for (size_t i = end;
	     i && dwarf_row_address(rows, i - 1) == dwarf_row_address(rows, end - 1); i--) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i - 1);
		const char *file =
			dwarf_names_path(&index->names, &unit->die, dwarf_linesrc(row, NULL, NULL));
		int line = 0;
		dwarf_lineno(row, &line);
		if (file && str_eq(file, innermost->function_file) &&
		    (uint32_t)line >= innermost->function_line && (uint32_t)line < best) {
			innermost->file = file;
			innermost->line = best = (uint32_t)line;
		}
	}
}

static void scope_free(struct die_scope *scope)
{
	VEC_FREE(&scope->ranges);
	VEC_FREE(&scope->inner);
	VEC_FREE(&scope->codeless);
}

static void units_free(struct die_scope *units)
{
	VEC_EACH(unit, &units->inner) {
		VEC_EACH(function, &unit->inner)
			scope_free(function);
		scope_free(unit);
	}
	scope_free(units);
}

void dwarf_index_deinit(struct dwarf_index *index)
{
	units_free(&index->listed);
	units_free(&index->units);
	dwarf_names_deinit(&index->names);
	function_lines_deinit(&index->function_lines);
	dwarf_package_close(&index->split.package);
	free(index->split.dir);
}
