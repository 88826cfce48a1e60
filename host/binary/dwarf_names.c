#include "host/binary/dwarf_names.h"

#include <dwarf.h>

#include "sonde/buf.h"

#define ORIGIN_HOPS_MAX 8
#define SCOPE_DEPTH_MAX 64
#define LANG_ADA_2005 0x2e
#define LANG_ADA_2012 0x2f
// GCC names a region that it outlines after its function's symbol: __sea_MOD_wave._omp_fn.0.
#define OUTLINED_MARK "._"
#define MILESTONE_SPACING 16

// What `made` has for an address.
enum made_kind {
	MADE_NAME,
	MADE_PATH,
	MADE_MILESTONES,
};

// Some of a DIE's children, evenly spaced. A unit can have hundreds of thousands.
struct milestones {
	size_t count;
	Dwarf_Die at[];
};

void dwarf_names_deinit(struct dwarf_names *names)
{
	map_deinit_owning(&names->made);
}

uint32_t dwarf_number(Dwarf_Attribute *attribute)
{
	Dwarf_Word value = 0;
	return attribute && dwarf_formudata(attribute, &value) == 0 ? (uint32_t)value : 0;
}

const char *dwarf_names_path(struct dwarf_names *names, Dwarf_Die *unit, const char *file)
{
	Dwarf_Attribute attribute;
	const char *dir =
		file && *file != '/'
			? dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute))
			: NULL;
	// libdw has already joined the names that are directly in a relative build folder.
	if (!dir || (str_starts(file, dir) && file[strlen(dir)] == '/'))
		return file;
	struct map_slot *slot = map_claim(&names->made, (uintptr_t)file, MADE_PATH);
	if (!slot->pointer)
		slot->pointer = str_format("%s/%s", dir, str_starts(file, "./") ? file + 2 : file);
	return slot->pointer;
}

// The attribute's own unit has the file table, which with LTO or dwz is not the DIE's.
const char *dwarf_names_file(struct dwarf_names *names, Dwarf_Attribute *attribute)
{
	Dwarf_Die unit;
	Dwarf_Files *files;
	Dwarf_Half version;
	size_t count;
	uint32_t index = dwarf_number(attribute);
	if (!attribute ||
	    !dwarf_cu_die(attribute->cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!index && version < 5) || dwarf_getsrcfiles(&unit, &files, &count) != 0 ||
	    index >= count)
		return NULL;
	return dwarf_names_path(names, &unit, dwarf_filesrc(files, index, NULL, NULL));
}

Dwarf_Die dwarf_declaration(Dwarf_Die die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die next;
	for (int hops = 0; hops < ORIGIN_HOPS_MAX; hops++) {
		if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute),
				       &next) &&
		    !dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &attribute), &next))
			break;
		die = next;
	}
	return die;
}

static void scope_put(struct buf *out, Dwarf_Die *scope)
{
	const char *name = dwarf_diename(scope);
	int tag = dwarf_tag(scope);
	if (tag == DW_TAG_namespace)
		buf_format(out, "%s::", name ? name : "(anonymous namespace)");
	else if (tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
		 tag == DW_TAG_union_type)
		buf_format(out, "%s::", name ? name : "{lambda}");
	else if (name && (tag == DW_TAG_module || tag == DW_TAG_subprogram) &&
		 !strstr(name, OUTLINED_MARK))
		buf_format(out, "%s::", name);
}

static struct milestones *milestones_make(Dwarf_Die child)
{
	VEC(Dwarf_Die) found = { 0 };
	size_t seen = 0;
	do {
		if (seen++ % MILESTONE_SPACING == 0)
			VEC_PUSH(&found, child);
	} while (dwarf_siblingof(&child, &child) == 0);
	struct milestones *made = mem_zalloc(1, sizeof(*made) + found.len * sizeof(child));
	made->count = found.len;
	memcpy(made->at, found.at, found.len * sizeof(child));
	VEC_FREE(&found);
	return made;
}

// The last of a first child and its siblings that does not lie past the offset.
static Dwarf_Die child_up_to(struct dwarf_names *names, Dwarf_Die first, Dwarf_Off target)
{
	struct map_slot *slot = map_claim(&names->made, (uintptr_t)first.addr, MADE_MILESTONES);
	if (!slot->pointer)
		slot->pointer = milestones_make(first);
	struct milestones *milestones = slot->pointer;
	size_t low = 0;
	for (size_t high = milestones->count; high - low > 1;) {
		size_t middle = low + (high - low) / 2;
		if (dwarf_dieoffset(&milestones->at[middle]) <= target)
			low = middle;
		else
			high = middle;
	}
	Dwarf_Die child = milestones->at[low];
	Dwarf_Die next;
	while (dwarf_siblingof(&child, &next) == 0 && dwarf_dieoffset(&next) <= target)
		child = next;
	return child;
}

// DIEs have no link to their parent. Offsets grow, so one child at each level holds the target.
static char *name_qualified(struct dwarf_names *names, Dwarf_Die *declaration, const char *name)
{
	struct buf out = { 0 };
	Dwarf_Off target = dwarf_dieoffset(declaration);
	Dwarf_Die scope;
	dwarf_diecu(declaration, &scope, NULL, NULL);
	for (int depth = 0; depth < SCOPE_DEPTH_MAX && dwarf_child(&scope, &scope) == 0; depth++) {
		scope = child_up_to(names, scope, target);
		if (dwarf_dieoffset(&scope) >= target)
			break;
		scope_put(&out, &scope);
	}
	const char *outlined = out.len ? strstr(name, OUTLINED_MARK) : NULL;
	out.len -= outlined ? strlen("::") : 0;
	buf_put_text(&out, outlined ? outlined : name);
	return buf_take_text(&out);
}

static bool is_fortran(int language)
{
	return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
	       language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
	       language == DW_LANG_Fortran08;
}

static enum language language_of(int language)
{
	if (language == DW_LANG_Ada83 || language == DW_LANG_Ada95 || language == LANG_ADA_2005 ||
	    language == LANG_ADA_2012)
		return LANGUAGE_ADA;
	if (language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	    language == DW_LANG_C11)
		return LANGUAGE_C;
	return language == DW_LANG_Go ? LANGUAGE_GO : LANGUAGE_OTHER;
}

void dwarf_names_describe(struct dwarf_names *names, Dwarf_Die *function,
			  struct source_frame *frame)
{
	Dwarf_Attribute attribute;
	Dwarf_Die declaration = dwarf_declaration(*function);
	Dwarf_Die unit;
	int language = dwarf_diecu(&declaration, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
	frame->function_file = dwarf_names_file(
		names, dwarf_attr_integrate(function, DW_AT_decl_file, &attribute));
	frame->function_line =
		dwarf_number(dwarf_attr_integrate(function, DW_AT_decl_line, &attribute));
	frame->declaration = NULL;
	frame->language = language_of(language);
	const char *own = language == DW_LANG_Rust ? dwarf_diename(function) : NULL;
	frame->closure = own && *own == '{' ? own : NULL;
	frame->name_is_best = is_fortran(language);
	frame->name =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
	if (!frame->name)
		frame->name = dwarf_formstring(
			dwarf_attr_integrate(function, DW_AT_MIPS_linkage_name, &attribute));
	// In C, a linkage name is an assembler's alias, such as __GI_memcpy.
	if (frame->name && (str_starts(frame->name, "_Z") || str_starts(frame->name, "_R") ||
			    (language == DW_LANG_D && str_starts(frame->name, "_D"))))
		return;
	frame->name = dwarf_diename(function);
	if (!frame->function_file && frame->language != LANGUAGE_GO)
		frame->declaration = declaration.addr;
	// C has no scopes, and Ada's and Go's names hold their packages.
	if (!frame->name || frame->language != LANGUAGE_OTHER)
		return;
	char *qualified = map_get_pointer(&names->made, (uintptr_t)declaration.addr, MADE_NAME);
	if (!qualified) {
		qualified = name_qualified(names, &declaration, frame->name);
		map_claim(&names->made, (uintptr_t)declaration.addr, MADE_NAME)->pointer =
			qualified;
	}
	frame->name = qualified;
}

uint64_t dwarf_row_address(Dwarf_Lines *rows, size_t row)
{
	Dwarf_Addr address = 0;
	dwarf_lineaddr(dwarf_onesrcline(rows, row), &address);
	return address;
}

size_t dwarf_first_row_from(Dwarf_Lines *rows, size_t count, uint64_t address)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (dwarf_row_address(rows, middle) < address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}
