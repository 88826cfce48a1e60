#include "host/result/cache.h"

#include <dirent.h>
#include <pwd.h>
#include <sys/file.h>

#include "sonde/disk.h"

static char *cache_root(void)
{
	const char *base = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME");
	if (base && *base == '/')
		return str_format("%s/sonde", base);
	const struct passwd *account = home && *home ? NULL : getpwuid(getuid());
	return str_format("%s/.cache/sonde", account ? account->pw_dir : home ? home : "");
}

bool cache_init(struct cache *cache, const char *fallback_dir)
{
	SCOPED_FREE char *root = cache_root();
	cache->binaries_dir = str_format("%s/binaries", root);
	cache->stamps_dir = str_format("%s/stamps", root);
	if (fs_make_dirs(cache->binaries_dir, FS_PRIVATE_DIR) &&
	    fs_make_dirs(cache->stamps_dir, FS_PRIVATE_DIR) &&
	    access(cache->binaries_dir, W_OK) == 0) {
		cache->lock_fd = open(cache->binaries_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		flock(cache->lock_fd, LOCK_SH);
		return true;
	}
	free(cache->binaries_dir);
	free(cache->stamps_dir);
	cache_init_none(cache, fallback_dir);
	return false;
}

void cache_init_none(struct cache *cache, const char *dir)
{
	*cache = (struct cache){ str_dup(dir), .lock_fd = -1 };
}

void cache_deinit(struct cache *cache)
{
	if (!cache->binaries_dir)
		return;
	free(cache->binaries_dir);
	free(cache->stamps_dir);
	fd_release(&cache->lock_fd);
}

static void folder_trim(const char *path, struct cache_trim *tally)
{
	DIR *dir = opendir(path);
	if (!dir)
		return;
	for (struct dirent *entry; (entry = readdir(dir));) {
		struct stat status;
		if (fstatat(dirfd(dir), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		bool removed = status.st_nlink == 1 && unlinkat(dirfd(dir), entry->d_name, 0) == 0;
		tally->removed += removed;
		tally->removed_bytes += removed ? (uint64_t)status.st_size : 0;
		tally->kept += !removed;
	}
	closedir(dir);
}

struct err *cache_trim(struct cache_trim *tally)
{
	SCOPED_FREE char *root = cache_root();
	SCOPED_FREE char *binaries = str_format("%s/binaries", root);
	SCOPED_FREE char *stamps = str_format("%s/stamps", root);
	SCOPED_FD int fd = open(binaries, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	*tally = (struct cache_trim){ 0 };
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return err_new(ERR_FAILED, "a collection is using %s; clean it once that is over",
			       root);
	folder_trim(binaries, tally);
	folder_trim(stamps, &(struct cache_trim){ 0 });
	return NULL;
}

char *cache_path(const struct cache *cache, const struct digest *digest)
{
	return str_format("%s/%s", cache->binaries_dir, digest_text(digest).text);
}

bool file_has_digest(const char *path, const struct digest *digest)
{
	struct stat status;
	struct digest found;
	SCOPED_FD int fd = io_open_regular(path, &status);
	return fd >= 0 && digest_file(fd, (uint64_t)status.st_size, &found) &&
	       digest_eq(&found, digest);
}

// Results share the entry's inode, so a change to one of them would spoil it. A result's own
// files have only just appeared, and may lie on a slow shared disk.
bool cache_has(const struct cache *cache, const struct digest *digest)
{
	SCOPED_FREE char *path = cache_path(cache, digest);
	return cache->stamps_dir ? file_has_digest(path, digest) : access(path, F_OK) == 0;
}

void cache_note_stamp(const struct cache *cache, const struct digest *stamp,
		      const struct digest *digest)
{
	if (!cache->stamps_dir)
		return;
	SCOPED_FREE char *path = str_format("%s/%s", cache->stamps_dir, digest_text(stamp).text);
	err_destroy(fs_replace(path, digest->bytes, sizeof(digest->bytes))); // it only saves time
}

bool cache_recall_stamp(const struct cache *cache, const struct digest *stamp,
			struct digest *digest)
{
	if (!cache->stamps_dir)
		return false;
	SCOPED_FREE char *path = str_format("%s/%s", cache->stamps_dir, digest_text(stamp).text);
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && read(fd, digest->bytes, sizeof(digest->bytes)) == sizeof(digest->bytes);
}

struct err *cache_publish(const struct cache *cache, struct draft *draft, struct digest *digest)
{
	if (!digest_file(draft->fd, (uint64_t)lseek(draft->fd, 0, SEEK_END), digest))
		return err_os(errno, "read back %s", draft->path);
	SCOPED_FREE char *path = cache_path(cache, digest);
	// On NFS, to replace an entry would make other machines' mappings of it stale.
	if (file_has_digest(path, digest)) {
		draft_deinit(draft);
		*draft = (struct draft)DRAFT_INIT;
		return NULL;
	}
	return draft_publish(draft, path);
}

static struct err *draft_from(struct draft *draft, const char *dir, const char *path)
{
	struct stat status;
	SCOPED_FD int fd = io_open_regular(path, &status);
	if (fd < 0)
		return err_os(errno, "read %s", path);
	TRY(draft_open(draft, dir));
	if (!disk_has_room(draft->fd, (uint64_t)status.st_size))
		return err_os(errno, "write in %s", dir);
	return draft_copy(draft, fd);
}

struct err *cache_import(const struct cache *cache, const char *path, struct digest *digest)
{
	struct stat status;
	SCOPED_FD int fd = io_open_regular(path, &status);
	if (fd >= 0 && digest_file(fd, (uint64_t)status.st_size, digest) &&
	    cache_has(cache, digest))
		return NULL;
	SCOPED(draft_deinit) struct draft draft = DRAFT_INIT;
	TRY(draft_from(&draft, cache->binaries_dir, path));
	return cache_publish(cache, &draft, digest);
}

static struct err *file_copy(const char *from, const char *to)
{
	SCOPED(draft_deinit) struct draft draft = DRAFT_INIT;
	SCOPED_FREE char *dir = path_dir(to);
	TRY(draft_from(&draft, dir, from));
	return draft_publish(&draft, to);
}

struct err *cache_export(const struct cache *cache, const struct digest *digest, const char *dir,
			 const char *name)
{
	struct stat status;
	SCOPED_FREE char *from = cache_path(cache, digest);
	SCOPED_FREE char *to = str_format("%s/%s", dir, name);
	// Links have one mode. An entry that was opened to others stays so for those results alone.
	if (cache->stamps_dir && stat(from, &status) == 0 && status.st_mode & (S_IRWXG | S_IRWXO))
		TRY(file_copy(from, from));
	if (str_eq(from, to) || link(from, to) == 0 ||
	    (errno == EEXIST && file_has_digest(to, digest)))
		return NULL;
	return file_copy(from, to);
}
