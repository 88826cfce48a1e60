#include "host/base/fs.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/random.h>

#define DRAFT_PREFIX ".draft-"

static bool dirs_make(const char *path, mode_t parents_mode, mode_t mode)
{
	SCOPED_FREE char *copy = str_dup(path);
	for (char *slash = strchr(copy + (*copy != 0), '/'); slash && slash[strspn(slash, "/")];
	     slash = strchr(slash + 1, '/')) {
		*slash = 0;
		mkdir(copy, parents_mode); // if this matters, the last one fails too
		*slash = '/';
	}
	struct stat status;
	if (mkdir(path, mode) == 0)
		return true;
	if (errno == EEXIST)
		errno = ENOTDIR;
	int reason = errno;
	bool exists = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	errno = reason;
	return exists;
}

bool fs_make_dirs(const char *path, mode_t mode)
{
	return dirs_make(path, mode, mode);
}

bool fs_make_private_dir(const char *path)
{
	return dirs_make(path, 0777, FS_PRIVATE_DIR);
}

void fs_restrict_dir(const char *path)
{
	struct stat status;
	if (stat(path, &status) == 0 && !(status.st_mode & S_ISVTX))
		chmod(path, FS_PRIVATE_DIR);
}

// What cannot be opened has nothing of ours in it, and some file systems do not sync folders.
int fs_sync(const char *path)
{
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return errno == ENOENT || errno == EACCES ? 0 : errno;
	return fsync(fd) == 0 || errno == EINVAL ? 0 : errno;
}

struct err *fs_map(struct mapped_file *file, const char *path)
{
	struct stat status;
	SCOPED_FD int fd = io_open_regular(path, &status);
	*file = (struct mapped_file){ 0 };
	if (fd < 0)
		return err_os(errno, "read %s", path);
	if (!status.st_size)
		return NULL;
	void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return err_os(errno, "read %s", path);
	*file = (struct mapped_file){ bytes, (size_t)status.st_size };
	return NULL;
}

void fs_forget(const struct mapped_file *file, const uint8_t *from, const uint8_t *to)
{
	if (!file->bytes || to <= from)
		return;
	from -= (uintptr_t)from % (uintptr_t)getpagesize();
	madvise((void *)from, (size_t)(to - from), MADV_DONTNEED);
}

void fs_unmap(struct mapped_file *file)
{
	if (file->bytes)
		munmap((void *)file->bytes, file->len);
	*file = (struct mapped_file){ 0 };
}

struct err *draft_open(struct draft *draft, const char *dir)
{
	return draft_open_with_mode(draft, dir, FS_PRIVATE_FILE);
}

struct err *draft_open_with_mode(struct draft *draft, const char *dir, mode_t mode)
{
	unsigned long long tag = (unsigned long long)getpid();
	if (getrandom(&tag, sizeof(tag), 0) < 0)
		return err_os(errno, "name a file in %s", dir);
	SCOPED_FREE char *path = str_format("%s/" DRAFT_PREFIX "%llx", dir, tag);
	draft->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (draft->fd < 0)
		return err_os(errno, "write in %s", dir);
	draft->path = MEM_TAKE(path);
	return NULL;
}

static struct err *draft_failure(const struct draft *draft)
{
	int reason = errno;
	SCOPED_FREE char *dir = path_dir(draft->path ? draft->path : "");
	return err_os(reason, "write in %s", dir);
}

struct err *draft_write(struct draft *draft, const void *bytes, size_t len)
{
	return io_write_all(draft->fd, bytes, len) ? NULL : draft_failure(draft);
}

struct err *draft_copy(struct draft *draft, int from_fd)
{
	SCOPED_FREE uint8_t *block = mem_zalloc(256, KIB);
	for (off_t at = 0;;) {
		ssize_t got = pread(from_fd, block, 256 * KIB, at);
		if (got <= 0)
			return got ? err_os(errno, "read a file to copy it") : NULL;
		TRY(draft_write(draft, block, (size_t)got));
		at += got;
	}
}

struct err *draft_publish(struct draft *draft, const char *path)
{
	// NFS reports a full disk only at close.
	if (close(fd_take(&draft->fd)) != 0)
		return draft_failure(draft);
	if (rename(draft->path, path) != 0)
		return err_os(errno, "write %s", path);
	str_replace(&draft->path, NULL);
	return NULL;
}

void draft_deinit(struct draft *draft)
{
	fd_release(&draft->fd);
	if (draft->path)
		unlink(draft->path);
	str_replace(&draft->path, NULL);
}

void drafts_remove(const char *dir)
{
	DIR *entries = opendir(dir);
	if (!entries)
		return;
	for (struct dirent *entry; (entry = readdir(entries));)
		if (str_starts(entry->d_name, DRAFT_PREFIX))
			unlinkat(dirfd(entries), entry->d_name, 0);
	closedir(entries);
}

struct err *fs_replace(const char *path, const void *bytes, size_t len)
{
	SCOPED(draft_deinit) struct draft draft = DRAFT_INIT;
	SCOPED_FREE char *dir = path_dir(path);
	TRY(draft_open(&draft, dir));
	TRY(draft_write(&draft, bytes, len));
	return draft_publish(&draft, path);
}
