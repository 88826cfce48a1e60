#include "target-agent/file_open.h"

#include <ctype.h>
#include <dirent.h>
#include <grp.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sonde/io.h"
#include "target-agent/procfs.h"
#include "target-agent/scratch.h"

#define IMAGE_MAX_BYTES (512 * MIB)
#define GROUPS_MAX 256

// Overlays and btrfs give stat() another device than the mapping has, and overlays may set high
// bits of the inode.
static bool same_inode(uint64_t a, uint64_t b)
{
	return (uint32_t)a == (uint32_t)b;
}

static int open_inode(const char *path, uint64_t inode)
{
	struct stat status;
	int fd = io_open_regular(path, &status);
	if (fd >= 0 && inode && !same_inode(status.st_ino, inode)) {
		fd_release(&fd);
		errno = ESTALE;
	}
	return fd;
}

int file_open_path(uint32_t pid, const char *path, uint64_t inode)
{
	SCOPED_FREE char *inside = str_format("/proc/%u/root%s", pid, path);
	int fd = open_inode(inside, inode);
	int reason = errno;
	if (fd < 0 && (fd = open_inode(path, inode)) < 0 && reason == EACCES && errno == ENOENT)
		errno = reason;
	return fd;
}

static bool is_memfd(const struct mapping *mapping)
{
	return str_starts(mapping->path, "/memfd:");
}

static bool path_status(const char *path, uint64_t inode, struct stat *status)
{
	return stat(path, status) == 0 && (!inode || same_inode(status->st_ino, inode));
}

bool file_status(uint32_t pid, const struct mapping *mapping, struct stat *status)
{
	if (is_memfd(mapping))
		return false;
	SCOPED_FREE char *inside = str_format("/proc/%u/root%s", pid, mapping->path);
	return path_status(inside, mapping->inode, status) ||
	       path_status(mapping->path, mapping->inode, status);
}

static char *mapping_link(uint32_t pid, const struct mapping *mapping)
{
	return str_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
			  mapping->end);
}

static bool link_names(const char *link, const struct mapping *mapping)
{
	char target[PATH_MAX_BYTES + sizeof(DELETED_SUFFIX)] = { 0 };
	return readlink(link, target, sizeof(target) - 1) >= 0 &&
	       strstr(target, path_base(mapping->path));
}

// The link is quick, whatever the number of mappings, but it needs the exact range.
bool file_is_mapped(uint32_t pid, struct mapping *mapping)
{
	SCOPED_FREE char *link = mapping_link(pid, mapping);
	SCOPED_BUF struct buf maps = { 0 };
	struct mapping found;
	if (link_names(link, mapping))
		return true;
	procfs_read(procfs_live_thread(pid), "maps", &maps);
	for (char *text = buf_text(&maps); procfs_next_mapping(&text, &found);) {
		if (same_inode(found.inode, mapping->inode)) {
			mapping->start = found.start;
			mapping->end = found.end;
			return true;
		}
	}
	return false;
}

// Opens a link under /proc/PID if it leads to the mapped file.
static int open_link(const char *link, const struct mapping *mapping)
{
	return link_names(link, mapping) ? open_inode(link, mapping->inode) : -1;
}

static int open_through_descriptors(uint32_t pid, const struct mapping *mapping)
{
	SCOPED_FREE char *path = str_format("/proc/%u/fd", pid);
	DIR *dir = opendir(path);
	int fd = -1;
	for (struct dirent *entry; dir && fd < 0 && (entry = readdir(dir));) {
		SCOPED_FREE char *link = str_format("%s/%s", path, entry->d_name);
		fd = open_link(link, mapping);
	}
	if (dir)
		closedir(dir);
	return fd;
}

int file_open_mapped(uint32_t pid, const struct mapping *mapping)
{
	errno = ENOENT;
	int fd = is_memfd(mapping) ? -1 : file_open_path(pid, mapping->path, mapping->inode);
	if (fd >= 0)
		return fd;
	int reason = errno;
	SCOPED_FREE char *exe = str_format("/proc/%u/exe", pid);
	SCOPED_FREE char *mapped = mapping_link(pid, mapping);
	fd = open_link(exe, mapping);
	if (fd < 0)
		fd = open_link(mapped, mapping); // needs privilege
	if (fd < 0)
		fd = open_through_descriptors(pid, mapping);
	errno = reason;
	return fd;
}

// Tells the status once all is done.
_Noreturn static void user_copy_run(const char *path, uint64_t inode, int copy_fd, int answer_fd)
{
	struct stat status;
	uint8_t block[32 * KIB];
	ssize_t got = 0;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	int fd = open_inode(path, inode);
	if (fd < 0 || fstat(fd, &status) != 0)
		_exit(1);
	for (off_t left = status.st_size; copy_fd >= 0 && left > 0; left -= got)
		if ((got = read(fd, block, sizeof(block))) <= 0 ||
		    !io_write_all(copy_fd, block, (size_t)got))
			_exit(1);
	_exit(!io_write_all(answer_fd, &status, sizeof(status)));
}

static size_t groups_read(uint32_t pid, gid_t groups[GROUPS_MAX])
{
	SCOPED_BUF struct buf status = { 0 };
	size_t count = 0;
	procfs_read(pid, "status", &status);
	char *at = strstr(buf_text(&status), "\nGroups:");
	for (at = at ? at + strlen("\nGroups:") : NULL;
	     at && count < GROUPS_MAX && isdigit((uint8_t)at[strspn(at, " \t")]);)
		groups[count++] = (gid_t)strtoul(at, &at, 10);
	return count;
}

// FUSE wants all of a process's ids to be the user's, so this takes a child.
bool file_copy_as_user(uint32_t pid, const struct mapping *mapping, struct stat *status,
		       int copy_fd)
{
	SCOPED_FREE char *root = str_format("/proc/%u/root", pid);
	uid_t user = (uid_t)procfs_status_number(pid, "Uid:");
	gid_t group = (gid_t)procfs_status_number(pid, "Gid:");
	gid_t groups[GROUPS_MAX];
	size_t count = groups_read(pid, groups);
	int answer[2];
	if (!user || pipe2(answer, O_CLOEXEC) != 0)
		return false;
	pid_t child = fork();
	if (child == 0 && chdir(root) == 0 && setgroups(count, groups) == 0 &&
	    setresgid(group, group, group) == 0 && setresuid(user, user, user) == 0)
		user_copy_run(mapping->path + 1, mapping->inode, copy_fd, answer[1]);
	if (child == 0)
		_exit(1);
	close(answer[1]);
	bool is_done = read(answer[0], status, sizeof(*status)) == sizeof(*status);
	close(answer[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return is_done;
}

static bool copy_memory(uint32_t pid, const struct mapping *mapping, uint64_t offset, int fd)
{
	uint8_t block[32 * KIB];
	uint64_t len = MIN(mapping->end - mapping->start, IMAGE_MAX_BYTES);
	for (uint64_t at = 0; at < len;) {
		size_t got = procfs_memory(pid, mapping->start + at, block,
					   (size_t)MIN(len - at, sizeof(block)));
		if (!got || pwrite(fd, block, got, (off_t)(offset + at)) != (ssize_t)got)
			return false;
		at += got;
	}
	return true;
}

int file_open_memory_image(uint32_t pid, const struct mapping *mapping)
{
	SCOPED_BUF struct buf maps = { 0 };
	if (!mapping->inode || !procfs_read(pid, "maps", &maps))
		return -1;
	SCOPED_FD int fd = scratch_in_memory();
	bool has_start = false;
	struct mapping part;
	// Writable parts hold the program's data, which must stay here.
	for (char *text = buf_text(&maps); procfs_next_mapping(&text, &part);)
		if (part.inode == mapping->inode && part.device == mapping->device &&
		    !part.writable && part.offset < IMAGE_MAX_BYTES &&
		    copy_memory(pid, &part, part.offset, fd))
			has_start |= part.offset == 0;
	return has_start ? fd_take(&fd) : -1;
}

int file_open_vdso(uint32_t pid, const struct mapping *mapping)
{
	SCOPED_FD int fd = scratch_in_memory();
	// Processes of the agent's word size all have its vDSO, which is there when they are gone.
	bool like_ours = (mapping->start > UINT32_MAX) == (sizeof(long) == 8);
	const void *ours = (const void *)getauxval(AT_SYSINFO_EHDR);
	if (like_ours && ours && io_write_all(fd, ours, (size_t)(mapping->end - mapping->start)))
		return fd_take(&fd);
	return copy_memory(pid, mapping, 0, fd) ? fd_take(&fd) : -1;
}

int file_open_kallsyms(void)
{
	FILE *in = fopen("/proc/kallsyms", "re");
	if (!in)
		return -1;
	SCOPED_FD int fd = scratch_in_memory();
	SCOPED_BUF struct buf kept = { 0 };
	bool written = true;
	char line[1024];
	while (written && fgets(line, sizeof(line), in)) {
		const char *type = strchr(line, ' ');
		if (type && type[1] && strchr("tTwW", type[1]))
			buf_put_text(&kept, line);
		if (kept.len > 64 * KIB) {
			written = io_write_all(fd, kept.at, kept.len);
			kept.len = 0;
		}
	}
	fclose(in);
	return written && io_write_all(fd, kept.at, kept.len) ? fd_take(&fd) : -1;
}
