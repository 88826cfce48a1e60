#include "host/binary/split_dwarf.h"

#include <dwarf.h>

#define STORED_NAME_BYTES 5

static const char *attribute_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

// Asking for no sub-DIE keeps libdw from opening anything.
static bool next_unit(Dwarf *dwarf, Dwarf_CU **unit, uint8_t wanted_type, Dwarf_Die *die,
		      uint64_t *id)
{
	uint8_t type;
	while (dwarf_get_units(dwarf, *unit, unit, NULL, &type, die, NULL) == 0)
		if (type == wanted_type &&
		    dwarf_cu_info(*unit, NULL, NULL, NULL, NULL, id, NULL, NULL) == 0)
			return true;
	return false;
}

void split_units_list(Dwarf *dwarf, struct split_units *units)
{
	Dwarf_Die die;
	uint64_t id;
	for (Dwarf_CU *unit = NULL; next_unit(dwarf, &unit, DW_UT_skeleton, &die, &id);) {
		const char *name = attribute_text(&die, DW_AT_dwo_name);
		name = name ? name : attribute_text(&die, DW_AT_GNU_dwo_name);
		if (name)
			VEC_PUSH(units, { id, name, attribute_text(&die, DW_AT_comp_dir) });
	}
}

bool split_unit_is_in(Dwarf *dwo, uint64_t id)
{
	Dwarf_Die die;
	uint64_t found;
	for (Dwarf_CU *unit = NULL; next_unit(dwo, &unit, DW_UT_split_compile, &die, &found);)
		if (found == id)
			return true;
	return false;
}

struct short_text split_unit_stored_name(uint64_t id)
{
	static const char digits[] =
		"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
	struct short_text name = { 0 };
	for (size_t i = 0; i < STORED_NAME_BYTES; i++, id /= sizeof(digits) - 1)
		name.text[i] = digits[id % (sizeof(digits) - 1)];
	return name;
}

bool split_units_redirect(Dwarf *dwarf)
{
	struct split_units units = { 0 };
	bool possible = true;
	split_units_list(dwarf, &units);
	VEC_EACH(unit, &units)
		possible &= strlen(unit->dwo_name) >= STORED_NAME_BYTES;
	VEC_EACH(unit, &units)
		if (possible)
			memcpy((char *)unit->dwo_name, split_unit_stored_name(unit->id).text,
			       STORED_NAME_BYTES + 1);
	VEC_FREE(&units);
	return possible;
}

static struct err *unit_store(const struct split_source *source, uint64_t id, const char *path)
{
	SCOPED(draft_deinit) struct draft draft = DRAFT_INIT;
	TRY(draft_open(&draft, source->dir));
	if (!dwarf_package_extract(&source->package, id, draft.fd))
		return err_new(ERR_FAILED, "the unit cannot be taken out");
	return draft_publish(&draft, path);
}

void split_unit_provide(struct split_source *source, Dwarf_CU *skeleton)
{
	uint64_t id;
	uint8_t type;
	if (dwarf_cu_info(skeleton, NULL, &type, NULL, NULL, &id, NULL, NULL) != 0 ||
	    type != DW_UT_skeleton || !dwarf_package_has(&source->package, id))
		return;
	SCOPED_FREE char *path = str_format("%s/%s", source->dir, split_unit_stored_name(id).text);
	SCOPED(err_release)
	struct err *err = access(path, F_OK) == 0 ? NULL : unit_store(source, id, path);
	source->has_failed |= err != NULL;
}
