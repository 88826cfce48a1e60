#include "host/import/gather.h"

#include "host/binary/elf_file.h"
#include "host/import/here.h"

#define KERNEL_NOTES "/sys/kernel/notes"

// perf's cache has a link for each build id: to a folder, or in old versions to the file itself.
static char *cached_path(const char *build_id, const char *part)
{
	const char *dir = getenv("PERF_BUILDID_DIR");
	const char *home = getenv("HOME");
	SCOPED_FREE char *root =
		dir && *dir ? str_dup(dir) : str_format("%s/.debug", home ? home : "");
	char *entry = str_format("%s/.build-id/%.2s/%s", root, build_id, build_id + 2);
	struct stat status;
	if (stat(entry, &status) == 0 && S_ISDIR(status.st_mode))
		str_replace(&entry, str_format("%s/%s", entry, part));
	return entry;
}

static bool cached_offer(struct shelf *shelf, struct recorded_file *file, const char *part)
{
	SCOPED_FREE char *path = file->build_id ? cached_path(file->build_id, part) : NULL;
	return path && shelf_offer(shelf, file, path, path);
}

// Those of another machine are expected to differ from ours, which is worth no warning.
static bool is_of_the_system(const char *path)
{
	return str_starts(path, "/usr/") || str_starts(path, "/lib") || str_starts(path, "/bin/") ||
	       str_starts(path, "/sbin/");
}

static void program_find(struct shelf *shelf, struct recorded_file *file, bool is_recorder)
{
	if (!file->build_id) {
		if (!here_has_file(&shelf->conversion->recording, file) ||
		    !shelf_offer(shelf, file, file->path, NULL))
			shelf_excuse(shelf, file,
				     is_recorder ? "it has changed or gone since the recording"
						 : "this machine does not have the file that ran");
		return;
	}
	SCOPED_FREE char *excuse =
		str_format("no file with its build id %s was found", file->build_id);
	shelf_excuse(shelf, file, excuse);
	if (!shelf_offer(shelf, file, file->path, NULL) && !cached_offer(shelf, file, "elf") &&
	    (is_recorder || !is_of_the_system(file->path)))
		shelf_offer(shelf, file, file->path, file->path);
}

static void vdso_find(struct shelf *shelf, struct recorded_file *file, bool is_recorder)
{
	SCOPED_BUF struct buf image = { 0 };
	SCOPED_BUF struct buf copy = { 0 };
	SCOPED(elf_file_close) struct elf_file ours = { 0 };
	shelf_excuse(shelf, file, "it belongs to another kernel than the one that runs here");
	if (cached_offer(shelf, file, "vdso"))
		return;
	here_vdso(&image);
	here_vdso(&copy);
	err_destroy(elf_file_adopt(&ours, &copy));
	if (file->build_id ? ours.build_id && str_eq(ours.build_id, file->build_id)
			   : ours.elf && is_recorder && file->is_narrow == (sizeof(long) == 4))
		shelf_put_bytes(shelf, file, &image);
}

static void kernel_find(struct shelf *shelf, struct recorded_file *file, bool is_recorder)
{
	SCOPED_FREE char *ours = shelf_kernel_id(shelf, KERNEL_NOTES);
	SCOPED_FREE char *cached = file->build_id ? cached_path(file->build_id, "kallsyms") : NULL;
	shelf_excuse(shelf, file, "it is another kernel than the one that runs here");
	if ((file->build_id || is_recorder) && shelf_offer_kernel(shelf, file, file->path, ours))
		return;
	if (cached)
		shelf_offer_kernel(shelf, file, cached, file->build_id);
}

static void jit_file_find(struct shelf *shelf, struct recorded_file *file,
			  const struct search *search, bool is_recorder)
{
	VEC_EACH(dir, search->dirs) {
		SCOPED_FREE char *plain = str_format("%s/%s", *dir, path_base(file->path));
		SCOPED_FREE char *rooted = str_format("%s/%s", *dir, file->path);
		if (shelf_put(shelf, file, plain) || shelf_put(shelf, file, rooted))
			return;
	}
	if (is_recorder && here_had_begun(&shelf->conversion->recording, file->path))
		shelf_put(shelf, file, file->path);
}

// A jitdump dates its code by the monotonic clock, which perf uses only when it is told to.
static void file_prepare(const struct conversion *conversion, struct recorded_file *file)
{
	const struct recording *recording = &conversion->recording;
	const struct arch *arch = conversion->frames.arch;
	bool is_second_vdso = file->is_narrow && arch && arch->word_bytes == 8;
	const char *id =
		file->kind == FILE_KIND(KALLSYMS)
			? recording->kernel_build_id
			: recording_build_id(recording, is_second_vdso ? "[vdso32]" : file->path);
	if (!file->build_id && id)
		file->build_id = str_dup(id);
	if (file->kind == FILE_KIND(JITDUMP))
		file->is_touched =
			conversion->tally.samples && recording->events.list.at->has_monotonic_clock;
}

void gather_here(struct shelf *shelf, const struct search *search)
{
	struct conversion *conversion = shelf->conversion;
	bool is_recorder = here_is_recorder(&conversion->recording, &conversion->mapped);
	VEC_EACH(file, &conversion->mapped.files) {
		file_prepare(conversion, file);
		if (!file->is_touched)
			continue;
		if (file->kind == FILE_KIND(ELF))
			program_find(shelf, file, is_recorder);
		else if (file->kind == FILE_KIND(VDSO))
			vdso_find(shelf, file, is_recorder);
		else if (file->kind == FILE_KIND(KALLSYMS))
			kernel_find(shelf, file, is_recorder);
		else
			jit_file_find(shelf, file, search, is_recorder);
	}
}

static bool is_wanted(const struct shelf *shelf, const struct recorded_file *file,
		      struct search *search)
{
	if (!file->is_touched || shelf_has(shelf, file))
		return false;
	VEC_EACH(found, search_files(search))
		if (file->kind == FILE_KIND(ELF) && file->build_id && found->build_id &&
		    str_eq(file->build_id, found->build_id))
			return false;
	return true;
}

// NULL if it did not arrive.
static char *arrived_path(const struct shelf *shelf, const struct receipt *arrivals, size_t index)
{
	struct digest digest;
	return receipt_file(arrivals, (uint32_t)index + 1, &digest)
		       ? str_format("%s/%s", shelf->result->binaries_dir, digest_text(&digest).text)
		       : NULL;
}

// Whether the copy at `path` is the file, as far as anything can tell.
static bool arrival_offer(struct shelf *shelf, struct recorded_file *file, const char *path,
			  const char *target, const char *kernel_id)
{
	SCOPED_FREE char *shown = str_format("%s on %s", file->path, target);
	if (file->kind == FILE_KIND(PERF_MAP) || file->kind == FILE_KIND(JITDUMP))
		return shelf_put(shelf, file, path);
	if (file->kind == FILE_KIND(VDSO) && !file->build_id && file->is_narrow &&
	    shelf->conversion->frames.arch->word_bytes == 8)
		return false;
	if (file->kind != FILE_KIND(KALLSYMS))
		return shelf_offer(shelf, file, path, shown);
	SCOPED_FREE char *excuse = str_format("%s runs another kernel now", target);
	shelf_excuse(shelf, file, excuse);
	return shelf_offer_kernel(shelf, file, path, kernel_id);
}

// What arrived is in the result already, so whatever was not taken as it is must leave again.
static void strays_remove(const struct shelf *shelf, const struct receipt *arrivals, size_t count)
{
	SCOPED(map_deinit) struct map taken = { 0 };
	struct digest digest;
	for (uint32_t id = 1; id <= shelf->conversion->mapped.files.len; id++)
		if (receipt_file(shelf->receipt, id, &digest))
			map_claim(&taken, XXH3_64bits(digest.bytes, sizeof(digest.bytes)), 0)
				->value = 1;
	for (size_t i = 0; i < count; i++) {
		SCOPED_FREE char *path = arrived_path(shelf, arrivals, i);
		if (path && receipt_file(arrivals, (uint32_t)i + 1, &digest) &&
		    !map_get(&taken, XXH3_64bits(digest.bytes, sizeof(digest.bytes)), 0))
			unlink(path);
	}
}

void gather_remote(struct shelf *shelf, struct search *search, struct remote *remote)
{
	struct mapped *mapped = &shelf->conversion->mapped;
	SCOPED(str_vec_deinit) struct str_vec paths = { 0 };
	SCOPED(receipt_deinit) struct receipt arrivals = { 0 };
	VEC(struct recorded_file *) wanted = { 0 };
	size_t unchecked = 0;
	VEC_EACH(file, &mapped->files) {
		if (is_wanted(shelf, file, search)) {
			VEC_PUSH(&wanted, file);
			str_vec_add(&paths, file->path);
		}
	}
	if (!wanted.len)
		return;
	str_vec_add(&paths, KERNEL_NOTES);
	SCOPED(err_release) struct err *err = remote->fetch(remote, &paths, &arrivals);
	if (err)
		VEC_PUSH(&shelf->receipt->notes,
			 str_format("binaries could not be fetched: %s", err->message));
	SCOPED_FREE char *notes_path = arrived_path(shelf, &arrivals, wanted.len);
	SCOPED_FREE char *kernel_id = notes_path ? shelf_kernel_id(shelf, notes_path) : NULL;
	for (size_t i = 0; i < wanted.len; i++) {
		struct recorded_file *file = wanted.at[i];
		SCOPED_FREE char *path = arrived_path(shelf, &arrivals, i);
		bool is_taken = path && arrival_offer(shelf, file, path, remote->name, kernel_id);
		unchecked += is_taken && !file->build_id && !file->pid;
		file->modified_ns = 0; // that of the copy says nothing of the sources
	}
	if (unchecked)
		VEC_PUSH(
			&shelf->receipt->notes,
			str_format("the recording has no build id for %zu of the files from %s, so "
				   "their names are wrong if they have changed since; record with "
				   "--buildid-mmap to have that checked",
				   unchecked, remote->name));
	strays_remove(shelf, &arrivals, paths.len);
	shelf->receipt->fetched_bytes = arrivals.fetched_bytes;
	VEC_FREE(&wanted);
}
