#include "target-agent/file_search.h"

#include <elf.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "sonde/io.h"
#include "target-agent/file_draft.h"
#include "target-agent/file_open.h"
#include "target-agent/owner.h"
#include "target-agent/procfs.h"
#include "target-agent/scratch.h"

#define KERNEL_NOTES "/sys/kernel/notes"
#define NOTES_MAX_BYTES MIB
#define PACKAGE_SECTION ".debug_cu_index"
#define PACKAGE_SUFFIX ".dwp"
#define MOUNT_LABEL "mnt_id:"

static int refusal(int fd)
{
	if (fd >= 0)
		errno = EACCES;
	return -1;
}

static bool is_elf(int fd)
{
	char magic[SELFMAG];
	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

// 0 before Linux 3.15.
static uint64_t mount_of(int fd)
{
	SCOPED_BUF struct buf info = { 0 };
	SCOPED_FREE char *name = str_format("fdinfo/%d", fd);
	procfs_read((uint32_t)getpid(), name, &info);
	const char *line = strstr(buf_text(&info), MOUNT_LABEL);
	return line ? strtoull(line + strlen(MOUNT_LABEL), NULL, 10) : 0;
}

// A file that is in the folder itself, and neither linked nor mounted there; or -1.
static int entry_open(int folder, const char *name)
{
	struct stat status;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
		return -1;
	SCOPED_FD int fd =
		openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
	return fd >= 0 && mount_of(fd) == mount_of(folder) ? fd_take(&fd) : -1;
}

// Each tool that makes one puts the names of its sections at the end.
static bool is_package(int fd)
{
	char text[4 * KIB];
	struct stat status = { 0 };
	fstat(fd, &status);
	ssize_t len = pread(fd, text, sizeof(text), MAX(status.st_size - (off_t)sizeof(text), 0));
	return len > 0 && is_elf(fd) &&
	       memmem(text, (size_t)len, PACKAGE_SECTION, sizeof(PACKAGE_SECTION));
}

// A .dwp file has no build id, so the file that it is named after must have the binary's. Their
// paths prove nothing, since a process can choose its root.
static int package_open(const Pb__File *binary, const char *root, const char *path)
{
	if (!str_ends(path, PACKAGE_SUFFIX))
		return -1;
	const char *name = path_base(path);
	SCOPED_FREE char *stem = str_from(name, strlen(name) - strlen(PACKAGE_SUFFIX));
	SCOPED_FREE char *dir = str_format("%s%.*s", root, (int)(name - path), path);
	SCOPED_FD int folder = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	SCOPED_FD int owner = entry_open(folder, stem);
	SCOPED_FD int fd = owner >= 0 && file_has_build_id(owner, binary->build_id)
				   ? entry_open(folder, name)
				   : -1;
	return fd >= 0 && is_package(fd) ? fd_take(&fd) : -1;
}

int file_search_debug(const Pb__File *binary, const char *path)
{
	owner_read_begin();
	SCOPED_FD int fd = file_open_path(binary->pid, path, 0);
	owner_read_end();
	bool is_readable = fd >= 0;
	if (!is_readable)
		fd = file_open_path(binary->pid, path, 0);
	if (fd < 0 || (is_elf(fd) && (is_readable || file_has_build_id(fd, binary->build_id))))
		return fd_take(&fd);
	SCOPED_FREE char *root = str_format("/proc/%u/root", binary->pid);
	int package = package_open(binary, root, path);
	if (package < 0)
		package = package_open(binary, "", path);
	return package >= 0 ? package : refusal(fd);
}

static int own_vdso_open(void)
{
	SCOPED_BUF struct buf maps = { 0 };
	struct mapping mapping;
	procfs_read((uint32_t)getpid(), "maps", &maps);
	for (char *text = buf_text(&maps); procfs_next_mapping(&text, &mapping);)
		if (str_eq(mapping.path, "[vdso]"))
			return file_open_vdso((uint32_t)getpid(), &mapping);
	return -1;
}

// The kernel's own files do not have the size that they claim.
static int kernel_notes_open(void)
{
	SCOPED_BUF struct buf bytes = { 0 };
	if (!io_read_file(KERNEL_NOTES, &bytes, NOTES_MAX_BYTES))
		return -1;
	SCOPED_FD int fd = scratch_in_memory();
	return io_write_all(fd, bytes.at, bytes.len) ? fd_take(&fd) : -1;
}

// Anyone can put a link of such a name into /tmp.
static bool is_jit_file(const char *path, const struct stat *opened)
{
	struct stat named;
	return (fnmatch("perf-*.map", path_base(path), 0) == 0 ||
		fnmatch("jit-*.dump", path_base(path), 0) == 0) &&
	       lstat(path, &named) == 0 && named.st_dev == opened->st_dev &&
	       named.st_ino == opened->st_ino && named.st_nlink == 1;
}

static bool is_in_procfs(int fd)
{
	struct statfs system;
	return fstatfs(fd, &system) != 0 || system.f_type == PROC_SUPER_MAGIC;
}

int file_search_recorded(const char *path)
{
	struct stat status;
	if (str_eq(path, "[vdso]"))
		return own_vdso_open();
	if (str_eq(path, "/proc/kallsyms"))
		return file_open_kallsyms();
	if (str_eq(path, KERNEL_NOTES))
		return kernel_notes_open();
	SCOPED_FD int fd = io_open_regular(path, &status);
	// /proc/kcore, the kernel's memory, is an ELF file too.
	if (fd >= 0 && !is_in_procfs(fd) && (is_elf(fd) || is_jit_file(path, &status)))
		return fd_take(&fd);
	return refusal(fd);
}
