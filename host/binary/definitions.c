#include "host/binary/definitions.h"

#include <dwarf.h>

#include "sonde/digest.h"

#define LTO_UNIT "<artificial>"

void definitions_deinit(struct definitions *definitions)
{
	map_deinit(&definitions->units);
	map_deinit(&definitions->by_name);
}

const char *definition_symbol(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
	return name ? name : dwarf_diename(function);
}

// `unit` is NULL for all of them.
static void name_add(struct definitions *definitions, const void *unit, const char *name,
		     void *identity)
{
	if (name)
		map_claim(&definitions->by_name, XXH3_64bits(name, strlen(name)), (uintptr_t)unit)
			->pointer = identity;
}

static void function_add(struct definitions *definitions, const void *unit, Dwarf_Die *function)
{
	void *identity = dwarf_declaration(*function).addr;
	name_add(definitions, unit, dwarf_diename(function), identity);
	name_add(definitions, unit, definition_symbol(function), identity);
}

static void unit_add(struct definitions *definitions, struct die_scope *unit)
{
	if (map_claim(&definitions->units, (uintptr_t)unit->die.addr, 0)->value++)
		return;
	VEC_EACH(function, &unit->codeless)
		function_add(definitions, unit->die.addr, function);
	VEC_EACH(function, &unit->inner)
		function_add(definitions, unit->die.addr, &function->die);
}

// Names that are not mangled are at the top of their units. Split units are too many to open.
static void all_units_add(struct definitions *definitions, Dwarf *dwarf)
{
	Dwarf_Die die;
	uint8_t type;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;) {
		definitions->lacks_units |= type == DW_UT_skeleton;
		if (dwarf_srclang(&die) == DW_LANG_Mips_Assembler) // which has a DIE for each alias
			continue;
		for (bool more = dwarf_child(&die, &die) == 0; more;
		     more = dwarf_siblingof(&die, &die) == 0)
			if (dwarf_tag(&die) == DW_TAG_subprogram &&
			    !dwarf_hasattr(&die, DW_AT_declaration) &&
			    !dwarf_hasattr(&die, DW_AT_abstract_origin))
				function_add(definitions, NULL, &die);
	}
	definitions->has_all_units = true;
}

enum definition definition_find(struct definitions *definitions, struct binary *binary,
				uint64_t address, const char *name, bool is_folding_linker,
				const void **identity)
{
	struct die_scope *unit = NULL;
	struct die_scope *function = binary_scope(binary, address, &unit);
	uint64_t key = XXH3_64bits(name, strlen(name));
	if (unit && dwarf_srclang(&unit->die) == DW_LANG_Mips_Assembler)
		return DEFINITION_NONE;
	// With line tables only, most functions have no DIE.
	if (!unit || !function || !dwarf_hasattr_integrate(&function->die, DW_AT_decl_file))
		return DEFINITION_UNKNOWN;
	unit_add(definitions, unit);
	*identity = map_get_pointer(&definitions->by_name, key, (uintptr_t)unit->die.addr);
	const char *unit_name = dwarf_diename(&unit->die);
	if (*identity || !(is_folding_linker || (unit_name && str_eq(unit_name, LTO_UNIT))))
		return *identity ? DEFINITION_FOUND : DEFINITION_NONE;
	if (!definitions->has_all_units)
		all_units_add(definitions, binary->dwarf);
	*identity = map_get_pointer(&definitions->by_name, key, 0);
	return *identity		  ? DEFINITION_FOUND
	       : definitions->lacks_units ? DEFINITION_UNKNOWN
					  : DEFINITION_NONE;
}

// DWARF 5 took over GNU's call sites under other names.
bool definition_called(struct binary *binary, uint64_t return_address, struct source_frame *callee)
{
	struct die_scope *unit;
	struct die_scope *function = binary_scope(binary, return_address - 1, &unit);
	for (size_t i = 0; function && i < function->codeless.len; i++) {
		Dwarf_Die *call = &function->codeless.at[i];
		bool is_gnu = dwarf_tag(call) == DW_TAG_GNU_call_site;
		Dwarf_Attribute attribute;
		Dwarf_Addr address;
		Dwarf_Die origin;
		if (dwarf_formaddr(dwarf_attr(call, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc,
					      &attribute),
				   &address) != 0 ||
		    address != return_address ||
		    !dwarf_formref_die(
			    dwarf_attr(call, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin,
				       &attribute),
			    &origin))
			continue;
		dwarf_names_describe(&binary->index.names, &origin, callee);
		return callee->name != NULL;
	}
	return false;
}
