#include "host/binary/companion.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "host/binary/split_dwarf.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define DEBUG_SUFFIX ".debug"
#define PACKAGE_SUFFIX ".dwp"
#define SHARED_SUFFIX ".dwz"
#define SPLIT_UNITS_MAX 50000

void companion_deinit(struct companion *companion)
{
	free(companion->name);
	free(companion->build_id);
	free(companion->file_name);
	free(companion->owner_stored);
	str_vec_deinit(&companion->paths);
	VEC_FREE(&companion->units);
	*companion = (struct companion){ 0 };
}

void companions_deinit(struct companions *companions)
{
	VEC_EACH(companion, companions)
		companion_deinit(companion);
	VEC_FREE(companions);
}

char *companion_debug_path(const char *binary_path)
{
	return str_format("%s" DEBUG_SUFFIX, binary_path);
}

char *companion_package_path(const char *binary_path)
{
	return str_format("%s" PACKAGE_SUFFIX, binary_path);
}

char *companion_shared_path(const char *binaries_dir, const char *build_id)
{
	return str_format("%s/%s" SHARED_SUFFIX, binaries_dir, build_id);
}

char *companion_shared_id(const struct elf_file *file, const char **name)
{
	struct cursor link = elf_file_section_bytes(file, ".gnu_debugaltlink");
	const char *found = cursor_string(&link);
	if (name)
		*name = found;
	return found && link.left >= 2 && link.left <= BUILD_ID_MAX_BYTES
		       ? text_hex(link.at, link.left)
		       : NULL;
}

static struct companion *want(struct companions *out, enum companion_kind kind,
			      const char *stored_path, const char *build_id, const char *file_name)
{
	VEC_PUSH(out, {
			      .kind = kind,
			      .name = str_dup(path_base(stored_path)),
			      .build_id = build_id ? str_dup(build_id) : NULL,
			      .file_name = file_name ? str_dup(path_base(file_name)) : NULL,
		      });
	struct companion *companion = &VEC_LAST(out);
	if (build_id)
		VEC_PUSH(&companion->paths,
			 str_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id, build_id + 2));
	return companion;
}

static void want_debug(struct companions *out, const struct elf_file *binary, const char *stored,
		       const char *target_path)
{
	GElf_Word crc;
	const char *link = dwelf_elf_gnu_debuglink(binary->elf, &crc);
	SCOPED_FREE char *debug_path = companion_debug_path(stored);
	SCOPED_FREE char *dir = path_dir(target_path);
	struct companion *companion =
		want(out, COMPANION_DEBUG, debug_path, binary->build_id, link ? link : target_path);
	companion->owner_stored = str_dup(stored);
	if (!link || *target_path != '/')
		return;
	link = path_base(link);
	// A link may name a file like the binary itself, which is then elsewhere.
	if (!str_eq(link, path_base(target_path)))
		VEC_PUSH(&companion->paths, str_format("%s/%s", dir, link));
	VEC_PUSH(&companion->paths, str_format("%s/.debug/%s", dir, link));
	VEC_PUSH(&companion->paths, str_format(DEBUG_ROOT "%s/%s", dir, link));
	if (str_starts(dir, "/usr/")) // packaged as /lib, and mapped through the merged /usr
		VEC_PUSH(&companion->paths,
			 str_format(DEBUG_ROOT "%s/%s", dir + strlen("/usr"), link));
}

static void want_shared(struct companions *out, const struct elf_file *file,
			const char *binaries_dir, const char *target_dir)
{
	const char *name;
	SCOPED_FREE char *id = companion_shared_id(file, &name);
	SCOPED_FREE char *stored = id ? companion_shared_path(binaries_dir, id) : NULL;
	if (!id || access(stored, F_OK) == 0)
		return;
	struct companion *companion = want(out, COMPANION_SHARED, stored, id, name);
	const char *in_root = strstr(name, ".dwz/");
	VEC_PUSH(&companion->paths,
		 *name == '/' ? str_dup(name) : str_format("%s/%s", target_dir, name));
	if (*name != '/' && in_root)
		VEC_PUSH(&companion->paths, str_format(DEBUG_ROOT "/%s", in_root));
}

// It has no build id, and is named after the binary or its debug file.
static void want_package(struct companions *out, const struct split_units *units,
			 const struct elf_file *binary, const char *stored, const char *target_path)
{
	SCOPED(companions_deinit) struct companions debug = { 0 };
	SCOPED_FREE char *beside = companion_package_path(target_path);
	struct companion *companion = want(out, COMPANION_PACKAGE, stored, NULL, beside);
	VEC_EACH(unit, units)
		VEC_PUSH(&companion->units, unit->id);
	if (*target_path != '/')
		return;
	str_vec_add(&companion->paths, beside);
	VEC_PUSH(&companion->paths, str_format(DEBUG_ROOT "%s", beside));
	want_debug(&debug, binary, "", target_path);
	VEC_EACH(path, &debug.at->paths) {
		VEC_PUSH(&companion->paths, companion_package_path(*path));
		if (str_ends(*path, DEBUG_SUFFIX))
			VEC_PUSH(&companion->paths,
				 str_format("%.*s" PACKAGE_SUFFIX,
					    (int)(strlen(*path) - strlen(DEBUG_SUFFIX)), *path));
		if (str_eq(VEC_LAST(&companion->paths), beside))
			free(companion->paths.at[--companion->paths.len]);
	}
}

static void want_unit(struct companions *out, const struct split_unit *unit, const char *stored,
		      const char *target_dir)
{
	struct companion *companion = want(out, COMPANION_SPLIT, stored, NULL, unit->dwo_name);
	VEC_PUSH(&companion->units, unit->id);
	if (*unit->dwo_name == '/')
		str_vec_add(&companion->paths, unit->dwo_name);
	else if (unit->comp_dir && *unit->comp_dir == '/')
		VEC_PUSH(&companion->paths, str_format("%s/%s", unit->comp_dir, unit->dwo_name));
	VEC_PUSH(&companion->paths, str_format("%s/%s", target_dir, path_base(unit->dwo_name)));
}

// `holder` has the binary's DWARF.
static void want_split(struct companions *out, struct elf_file *holder,
		       const struct elf_file *binary, const char *stored, const char *target_path)
{
	if (!elf_file_may_be_split(holder) || elf_file_section(holder, ".gnu_debugaltlink", NULL))
		return;
	SCOPED_FREE char *binaries_dir = path_dir(stored);
	SCOPED_FREE char *target_dir = path_dir(target_path);
	SCOPED_FREE char *package_path = companion_package_path(stored);
	SCOPED(dwarf_package_close) struct dwarf_package package;
	dwarf_package_open(&package, package_path);
	elf_file_expand(holder, NULL);
	Dwarf *dwarf = dwarf_begin_elf(holder->elf, DWARF_C_READ, NULL);
	struct split_units units = { 0 };
	size_t lacking = 0;
	if (dwarf)
		split_units_list(dwarf, &units);
	VEC_EACH(unit, &units) {
		SCOPED_FREE char *path =
			str_format("%s/%s", binaries_dir, split_unit_stored_name(unit->id).text);
		if (dwarf_package_has(&package, unit->id) || access(path, F_OK) == 0)
			continue;
		if (!lacking)
			want_package(out, &units, binary, package_path, target_path);
		if (lacking++ < SPLIT_UNITS_MAX)
			want_unit(out, unit, path, target_dir);
	}
	VEC_FREE(&units);
	dwarf_end(dwarf);
}

static bool opens(struct elf_file *file, const char *path)
{
	SCOPED(err_release) struct err *err = elf_file_open(file, path);
	return !err;
}

void companions_missing(struct companions *out, const char *binaries_dir, const char *stored_name,
			const char *target_path)
{
	SCOPED_FREE char *stored = str_format("%s/%s", binaries_dir, stored_name);
	SCOPED_FREE char *debug_path = companion_debug_path(stored);
	SCOPED_FREE char *target_dir = path_dir(target_path);
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	SCOPED(elf_file_close) struct elf_file debug = { 0 };
	if (!opens(&file, stored))
		return;
	struct elf_file *holder = opens(&debug, debug_path) ? &debug : &file;
	if (!elf_file_has_dwarf(holder)) {
		want_debug(out, &file, stored, target_path);
		return;
	}
	want_shared(out, holder, binaries_dir, target_dir);
	want_split(out, holder, &file, stored, target_path);
}

// Stripping keeps every loaded section's place; a file that has the code must have the same.
static const char *code_mismatch(const struct elf_file *owner, const struct elf_file *candidate,
				 bool *same_code)
{
	GElf_Shdr ours;
	GElf_Shdr theirs;
	if (!elf_file_section(owner, ".text", &ours))
		return NULL;
	if (!elf_file_section(candidate, ".text", &theirs) || ours.sh_addr != theirs.sh_addr ||
	    ours.sh_size != theirs.sh_size)
		return "its code is laid out differently";
	struct cursor code = elf_file_section_bytes(owner, ".text");
	struct cursor other = elf_file_section_bytes(candidate, ".text");
	*same_code =
		other.left && other.left == code.left && memcmp(code.at, other.at, code.left) == 0;
	return other.left && !*same_code ? "its code differs" : NULL;
}

// dwz and compression rewrite a debug file after its checksum was taken.
static bool was_rewritten(const struct elf_file *file)
{
	GElf_Shdr header;
	return elf_file_section(file, ".gnu_debugaltlink", NULL) ||
	       (elf_file_section(file, ".debug_info", &header) && header.sh_flags & SHF_COMPRESSED);
}

static const char *debug_mismatch(const struct companion *companion,
				  const struct elf_file *candidate)
{
	SCOPED(elf_file_close) struct elf_file owner = { 0 };
	if (!opens(&owner, companion->owner_stored))
		return "its binary is gone";
	bool same_code = false;
	const char *mismatch = code_mismatch(&owner, candidate, &same_code);
	if (mismatch)
		return mismatch;
	if (!elf_file_has_dwarf(candidate) && !elf_file_section_bytes(candidate, ".symtab").left)
		return "it has no symbols either";
	GElf_Word crc;
	bool linked = dwelf_elf_gnu_debuglink(owner.elf, &crc);
	if (same_code || (linked && crc == crc32_z(0, candidate->image.at, candidate->image.left)))
		return NULL;
	if (linked && !(companion->build_id && was_rewritten(candidate)))
		return "its checksum is not the one in the debug link";
	return companion->build_id ? NULL : "nothing shows that it is the same build";
}

size_t companion_units_in(const struct companion *companion, const char *path)
{
	SCOPED(dwarf_package_close) struct dwarf_package package;
	size_t count = 0;
	dwarf_package_open(&package, path);
	VEC_EACH(id, &companion->units)
		count += dwarf_package_has(&package, *id);
	return count;
}

const char *companion_mismatch(const struct companion *companion, const char *path)
{
	SCOPED(elf_file_close) struct elf_file candidate = { 0 };
	if (!opens(&candidate, path) || candidate.truncated)
		return "it is no sound ELF file";
	if (companion->build_id &&
	    (!candidate.build_id || !str_eq(candidate.build_id, companion->build_id)))
		return "it is of another build";
	if (companion->kind == COMPANION_DEBUG)
		return debug_mismatch(companion, &candidate);
	if (companion->kind == COMPANION_SHARED)
		return NULL;
	if (companion->kind == COMPANION_PACKAGE)
		return companion_units_in(companion, path) ? NULL
							   : "it has none of that build's units";
	elf_file_expand(&candidate, NULL);
	Dwarf *dwo = dwarf_begin_elf(candidate.elf, DWARF_C_READ, NULL);
	bool holds_unit = dwo && split_unit_is_in(dwo, *companion->units.at);
	dwarf_end(dwo);
	return holds_unit ? NULL : "it is of another build";
}
