#include "target-agent/cleanup.h"

#include <dirent.h>
#include <sys/file.h>

#include "proto/rendezvous.h"
#include "sonde/io.h"

static DIR *own_dir_open(int parent_fd, const char *path)
{
	struct stat status;
	SCOPED_FD int fd = openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) != 0 || status.st_uid != geteuid())
		return NULL;
	return fdopendir(fd_take(&fd));
}

static void file_remove(DIR *dir, const char *name, Pb__Cleaned *tally)
{
	struct stat status;
	if (fstatat(dirfd(dir), name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
	    !S_ISREG(status.st_mode) || unlinkat(dirfd(dir), name, 0) != 0)
		return;
	tally->files++;
	tally->bytes += (uint64_t)status.st_size;
}

static void upload_remove(DIR *parent, const char *name, Pb__Cleaned *tally)
{
	DIR *dir = own_dir_open(dirfd(parent), name);
	if (!dir)
		return;
	if (flock(dirfd(dir), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
		for (struct dirent *entry; (entry = readdir(dir));)
			file_remove(dir, entry->d_name, tally);
		unlinkat(dirfd(parent), name, AT_REMOVEDIR);
	}
	closedir(dir);
}

static bool has_form(const char *name, const char *prefix, size_t more)
{
	return str_starts(name, prefix) && strlen(name) == strlen(prefix) + more;
}

// -target-install-dir may name a folder with other things in it, so only sonde's own names go.
static void folder_clean(const char *path, Pb__Cleaned *tally)
{
	DIR *dir = own_dir_open(AT_FDCWD, path);
	if (!dir)
		return;
	for (struct dirent *entry; (entry = readdir(dir));) {
		const char *name = entry->d_name;
		if (has_form(name, "sonde-agent-", 32) ||
		    (str_starts(name, ".new-") &&
		     has_form(name, ".new-", strspn(name + 5, "0123456789"))))
			file_remove(dir, name, tally);
		else if (has_form(name, "sonde-upload-", 6))
			upload_remove(dir, name, tally);
	}
	closedir(dir);
	if (str_starts(path_base(path), "sonde"))
		rmdir(path);
}

static uint32_t collections_count(void)
{
	SCOPED_FREE char *prefix =
		str_format("@sonde-" RENDEZVOUS_AGENT "-%u-", (unsigned)geteuid());
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	SCOPED_BUF struct buf sockets = { 0 };
	io_read_file("/proc/net/unix", &sockets, 64 * MIB);
	for (char *rest = buf_text(&sockets); rest;) {
		const char *name = strstr(strsep(&rest, "\n"), prefix);
		if (name && !str_vec_has(&names, name))
			str_vec_add(&names, name);
	}
	return (uint32_t)names.len;
}

static const char *variable(const char *name, const char *otherwise)
{
	const char *value = getenv(name);
	return value && *value ? value : otherwise;
}

void cleanup_run(const char *home, bool everywhere, Pb__Cleaned *tally)
{
	tally->collections = collections_count();
	folder_clean(home, tally);
	if (!everywhere)
		return;
	SCOPED_FREE char *usual = str_format("%s/.cache", variable("HOME", ""));
	SCOPED_FREE char *cache = str_format("%s/sonde", variable("XDG_CACHE_HOME", usual));
	const char *shared[] = { variable("TMPDIR", "/tmp"), "/var/tmp", "/dev/shm" };
	folder_clean(cache, tally);
	ARRAY_EACH(parent, shared) {
		SCOPED_FREE char *path = str_format("%s/sonde-%u", *parent, (unsigned)geteuid());
		folder_clean(path, tally);
	}
}
