#include "host/replay/debug_finder.h"

#include "host/binary/companion.h"
#include "host/replay/debuginfod.h"
#include "host/replay/imported.h"
#include "host/replay/modules.h"
#include "host/replay/namesakes.h"
#include "host/result/cache.h"

struct finder {
	const struct result *result;
	struct search *search;
	struct debuginfod servers;
	struct cache cache;
	struct str_vec *notes;
	struct str_vec sought;
};

static bool store(struct finder *finder, const char *path, const char *name)
{
	struct digest digest;
	if (!finder->cache.binaries_dir)
		cache_init(&finder->cache, finder->result->binaries_dir);
	SCOPED(err_release) struct err *err = cache_import(&finder->cache, path, &digest);
	if (!err)
		err = cache_export(&finder->cache, &digest, finder->result->binaries_dir, name);
	if (err)
		VEC_PUSH(finder->notes,
			 str_format("%s is not used, since it cannot be added to the result: %s",
				    path, err->message));
	return !err;
}

// How much a file would add: 2 with DWARF, 1 with symbols alone.
static int worth_of(const char *path)
{
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	err_destroy(elf_file_open(&file, path));
	return elf_file_has_dwarf(&file) ? 2 : elf_file_section_bytes(&file, ".symtab").left > 0;
}

static bool is_named_like(const struct companion *companion, const char *path)
{
	const char *name = path_base(path);
	const char *wanted = companion->file_name;
	size_t stem = strlen(wanted) - (str_ends(wanted, ".debug") ? strlen(".debug") : 0);
	return strncmp(name, wanted, stem) == 0 &&
	       (!name[stem] || str_eq(name + stem, ".debug") || str_eq(name + stem, ".dbg"));
}

// Each unit of a package counts. One that has none is worth a word on why it is skipped.
static size_t companion_worth(const struct companion *companion, const char *path)
{
	if (companion->kind == COMPANION_DEBUG)
		return (size_t)worth_of(path);
	if (access(path, F_OK) != 0)
		return 0;
	return companion->kind == COMPANION_PACKAGE ? 1 + companion_units_in(companion, path) : 2;
}

struct choice {
	char *path, *skipped;
	size_t worth;
};

static void consider(const struct companion *companion, const char *path, const char *owner,
		     bool say_why, struct choice *choice)
{
	size_t worth = companion_worth(companion, path);
	if (worth <= choice->worth)
		return;
	const char *mismatch = companion_mismatch(companion, path);
	if (!mismatch) {
		str_replace(&choice->path, str_dup(path));
		choice->worth = worth;
	} else if (say_why && !choice->skipped) {
		choice->skipped = str_format("skipped %s as debug information for %s: %s; give "
					     "-search-dir the build that really ran",
					     path, path_base(owner), mismatch);
	}
}

// True if it stored something.
static bool companion_find(struct finder *finder, const struct companion *companion,
			   const char *owner)
{
	SCOPED_FREE char *stored =
		str_format("%s/%s", finder->result->binaries_dir, companion->name);
	struct choice choice = { .worth = companion_worth(companion, stored) };
	VEC_EACH(file, search_files(finder->search)) {
		if ((companion->build_id && file->build_id &&
		     str_eq(file->build_id, companion->build_id)) ||
		    is_named_like(companion, file->path))
			consider(companion, file->path, owner, true, &choice);
		else if (companion->kind == COMPANION_PACKAGE && file->is_package)
			consider(companion, file->path, owner, false, &choice);
	}
	VEC_EACH(path, &companion->paths)
		consider(companion, *path, owner, false, &choice);
	SCOPED_FREE char *downloaded =
		choice.worth < 2 ? debuginfod_get(&finder->servers, companion->build_id, false)
				 : NULL;
	if (downloaded)
		consider(companion, downloaded, owner, true, &choice);
	if (!choice.path && choice.skipped)
		VEC_PUSH(finder->notes, MEM_TAKE(choice.skipped));
	bool found = choice.path && store(finder, choice.path, companion->name);
	free(choice.path);
	free(choice.skipped);
	return found;
}

// A debug file may in turn lack its dwz or .dwo files, and a package leaves fewer of those to seek.
static void companions_find(struct finder *finder, const char *stored, const char *target_path)
{
	for (bool again = true; again;) {
		SCOPED(companions_deinit) struct companions missing = { 0 };
		size_t lacking_split = 0;
		again = false;
		companions_missing(&missing, finder->result->binaries_dir, stored, target_path);
		VEC_EACH(companion, &missing) {
			if (companion->kind != COMPANION_SPLIT &&
			    str_vec_has(&finder->sought, companion->name))
				continue;
			if (companion->kind != COMPANION_SPLIT)
				str_vec_add(&finder->sought, companion->name);
			bool found = companion_find(finder, companion, target_path);
			again = found && (companion->kind == COMPANION_DEBUG ||
					  companion->kind == COMPANION_PACKAGE);
			if (again)
				break;
			lacking_split += !found && companion->kind == COMPANION_SPLIT;
		}
		if (lacking_split)
			VEC_PUSH(finder->notes,
				 str_format("%s lacks %zu .dwo files, and so their inlined frames; "
					    "give -search-dir its build folder, or its .dwp file",
					    path_base(target_path), lacking_split));
	}
}

// A file that holds the code itself: a binary that never arrived, or a vmlinux.
static bool has_code(const char *path)
{
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	err_destroy(elf_file_open(&file, path));
	return !file.truncated && elf_file_section_bytes(&file, ".text").left;
}

static bool program_find(struct finder *finder, const struct stream_file *file, const char *name)
{
	SCOPED_FREE char *stored = str_format("%s/%s", finder->result->binaries_dir, name);
	const char *best = NULL;
	if (has_code(stored))
		return true;
	if (!file->build_id)
		return false;
	VEC_EACH(found, search_files(finder->search))
		if (found->build_id && str_eq(found->build_id, file->build_id) &&
		    has_code(found->path) && (!best || worth_of(found->path) > worth_of(best)))
			best = found->path;
	// A kernel's is gigabytes, and kallsyms has its names.
	SCOPED_FREE char *downloaded =
		best || file->kind != PB__FILE_KIND__FILE_ELF
			? NULL
			: debuginfod_get(&finder->servers, file->build_id, true);
	best = best ? best : downloaded;
	return best && store(finder, best, name);
}

void debug_files_find(const struct result *result, const struct receipt *receipt,
		      const struct stream *stream, struct search *search, struct console *console,
		      struct str_vec *notes)
{
	struct finder finder = {
		.result = result, .search = search, .servers.console = console, .notes = notes
	};
	bool is_imported = stream_is_imported(stream);
	VEC_EACH(file, &stream->files) {
		struct digest digest;
		bool is_elf = file->kind == PB__FILE_KIND__FILE_ELF;
		bool fetched = is_elf && receipt_file(receipt, file->id, &digest);
		SCOPED_FREE char *path = fetched ? str_format("%s/%s", result->binaries_dir,
							      digest_text(&digest).text)
						 : NULL;
		SCOPED_FREE char *found = modules_found_name(file);
		const char *namesake = is_imported && is_elf && (file->build_id || !fetched)
					       ? namesake_choose(search, stream, file, notes)
					       : NULL;
		if (namesake)
			store(&finder, namesake, found);
		if (!(fetched && has_code(path)) && program_find(&finder, file, found))
			companions_find(&finder, found, is_elf ? file->path : "vmlinux");
		else if (fetched)
			companions_find(&finder, path_base(path), file->path);
	}
	namesakes_warn(result, stream, notes);
	debuginfod_close(&finder.servers);
	cache_deinit(&finder.cache);
	str_vec_deinit(&finder.sought);
}
