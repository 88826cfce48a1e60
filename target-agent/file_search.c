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

// A .dwp file has no build id. It must lie beside the binary, and not behind a link. Each tool that
// makes one puts the names of its sections at the end.
static bool is_package_of(int fd, const Pb__File *binary)
{
	char text[PATH_MAX] = { 0 };
	SCOPED_FREE char *link = str_format("/proc/self/fd/%d", fd);
	SCOPED_FREE char *beside = str_format("%.*s.dwp", (int)binary->path.len, binary->path.data);
	if (readlink(link, text, sizeof(text) - 1) < 0 || !str_ends(text, beside))
		return false;
	off_t size = lseek(fd, 0, SEEK_END);
	ssize_t len = pread(fd, text, sizeof(text), MAX(size - (off_t)sizeof(text), 0));
	lseek(fd, 0, SEEK_SET);
	return len > 0 && memmem(text, (size_t)len, PACKAGE_SECTION, sizeof(PACKAGE_SECTION));
}

int file_search_debug(const Pb__File *binary, const char *path)
{
	owner_read_begin();
	SCOPED_FD int fd = file_open_path(binary->pid, path, 0);
	owner_read_end();
	bool is_readable = fd >= 0;
	if (!is_readable)
		fd = file_open_path(binary->pid, path, 0);
	if (fd >= 0 && is_elf(fd) &&
	    (is_readable || file_has_build_id(fd, binary->build_id) || is_package_of(fd, binary)))
		return fd_take(&fd);
	return refusal(fd);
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
