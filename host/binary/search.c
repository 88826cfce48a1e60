#include "host/binary/search.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "host/binary/elf_file.h"
#include "sonde/digest.h"
#include "sonde/io.h"
#include "sonde/map.h"

struct err *search_init(struct search *search, const struct str_vec *dirs)
{
	*search = (struct search){ .dirs = dirs };
	VEC_EACH(dir, dirs)
		if (access(*dir, R_OK) != 0)
			return err_os(errno, "search %s", *dir);
	return NULL;
}

void search_deinit(struct search *search)
{
	VEC_EACH(file, &search->files) {
		free(file->path);
		free(file->build_id);
	}
	VEC_FREE(&search->files);
}

static void file_consider(struct search *search, const char *path, const struct stat *status)
{
	if (str_ends(path, ".o") || str_ends(path, ".c") || str_ends(path, ".h"))
		return;
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	SCOPED(err_release) struct err *err = elf_file_open(&file, path);
	if (!err)
		VEC_PUSH(&search->files, { str_dup(path), (uint64_t)status->st_size,
					   MEM_TAKE(file.build_id), elf_file_is_package(&file) });
}

// The root of a container or a chroot has these mounted, and some of their files are devices.
static bool is_the_kernels(const char *path)
{
	struct statfs system;
	return statfs(path, &system) == 0 &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

static void dir_list(const char *path, struct str_vec *pending)
{
	DIR *dir = is_the_kernels(path) ? NULL : opendir(path);
	for (struct dirent *entry; dir && (entry = readdir(dir));)
		if (!str_eq(entry->d_name, ".") && !str_eq(entry->d_name, "..") &&
		    !str_eq(entry->d_name, ".git"))
			VEC_PUSH(pending, str_format("%s/%s", path, entry->d_name));
	if (dir)
		closedir(dir);
}

// Links to files are followed. A link to a folder is not, unless the user named it: in a sysroot,
// an absolute one leads out into the host's own tree.
static void walk(struct search *search, const char *root, struct map *seen)
{
	SCOPED(str_vec_deinit) struct str_vec pending = { 0 };
	str_vec_add(&pending, root);
	while (pending.len) {
		SCOPED_FREE char *path = pending.at[--pending.len];
		struct stat status;
		struct stat link;
		if (stat(path, &status) != 0 || lstat(path, &link) != 0 ||
		    (S_ISDIR(status.st_mode) && S_ISLNK(link.st_mode) && !str_eq(path, root)))
			continue;
		// A file counts once under each of its names, since it may be sought by any of
		// them.
		const char *name = S_ISDIR(status.st_mode) ? "" : path_base(path);
		if (map_claim(seen, XXH3_64bits_withSeed(name, strlen(name), status.st_dev),
			      status.st_ino)
			    ->value++)
			continue;
		if (S_ISDIR(status.st_mode))
			dir_list(path, &pending);
		else if (S_ISREG(status.st_mode) && status.st_size >= (off_t)sizeof(Elf32_Ehdr))
			file_consider(search, path, &status);
	}
}

static int path_compare(const void *a, const void *b)
{
	return strcmp(((const struct found_file *)a)->path, ((const struct found_file *)b)->path);
}

const struct found_files *search_files(struct search *search)
{
	SCOPED(map_deinit) struct map seen = { 0 };
	if (!search->walked) {
		VEC_EACH(dir, search->dirs)
			walk(search, *dir, &seen);
		VEC_SORT(&search->files, path_compare);
	}
	search->walked = true;
	return &search->files;
}
