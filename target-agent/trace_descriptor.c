#include "target-agent/trace_descriptor.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "target-agent/procfs.h"

#define MEMORY_DEVICES 1
#define KERNEL_LOG 11 // among those; it gives one record at a time

#define CACHED_IS_ENOUGH 0x4000 // AT_STATX_DONT_SYNC
#define BASIC_FIELDS 0x7ff	// STATX_BASIC_STATS

// struct statx, which musl lacks.
struct extended_status {
	uint32_t head[5], user, group;
	uint16_t mode;
	uint64_t inode, sizes_and_times[11];
	uint32_t special_major, special_minor, device_major, device_minor;
	uint64_t tail[14];
};
_Static_assert(sizeof(struct extended_status) == 256, "the kernel's layout");

char *descriptor_path(pid_t tid, int fd)
{
	return fd == DESCRIPTOR_OF_PROGRAM ? str_format("/proc/%d/exe", tid)
					   : str_format("/proc/%d/fd/%d", tid, fd);
}

bool descriptor_status(pid_t tid, int fd, struct stat *status)
{
	SCOPED_FREE char *path = descriptor_path(tid, fd);
#ifdef SYS_statx
	struct extended_status known;
	if (syscall(SYS_statx, AT_FDCWD, path, CACHED_IS_ENOUGH, BASIC_FIELDS, &known) == 0) {
		status->st_mode = known.mode;
		status->st_uid = known.user;
		status->st_gid = known.group;
		status->st_ino = known.inode;
		status->st_dev = makedev(known.device_major, known.device_minor);
		status->st_rdev = makedev(known.special_major, known.special_minor);
		return true;
	}
#endif
	return stat(path, status) == 0;
}

mode_t descriptor_type(pid_t tid, int fd)
{
	struct stat status;
	return descriptor_status(tid, fd, &status) ? status.st_mode & S_IFMT : 0;
}

bool descriptor_fills_buffers(pid_t tid, int fd)
{
	struct stat status;
	return descriptor_status(tid, fd, &status) && S_ISCHR(status.st_mode) &&
	       major(status.st_rdev) == MEMORY_DEVICES && minor(status.st_rdev) != KERNEL_LOG;
}

// After its colon, a line has a count, a protocol, flags, the type, a state and the inode.
static bool is_listed_as_stream(pid_t tid, uint64_t inode)
{
	SCOPED_BUF struct buf text = { 0 };
	procfs_read((uint32_t)tid, "net/unix", &text);
	for (char *rest = buf_text(&text); rest;) {
		char *at = strsep(&rest, "\n");
		uint64_t fields[6];
		strsep(&at, ":");
		for (size_t i = 0; at && i < ARRAY_LEN(fields); i++)
			fields[i] = strtoull(at, &at, i == 5 ? 10 : 16);
		if (at && fields[5] == inode)
			return fields[3] == SOCK_STREAM;
	}
	return false;
}

bool descriptor_is_stream(pid_t tid, int fd, bool guess)
{
	static const char *const streams[] = { "TCP",	   "MPTCP", "UNIX-STREAM",
					       "AF_VSOCK", "SMC",   "RFCOMM" };
	char protocol[64] = "";
	struct stat status;
	SCOPED_FREE char *path = descriptor_path(tid, fd);
	if (getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) < 0)
		return guess;
	ARRAY_EACH(name, streams)
		if (str_starts(protocol, *name))
			return true;
	// Before Linux 5.15, local sockets of every type have this one name.
	return str_eq(protocol, "UNIX") && descriptor_status(tid, fd, &status) &&
	       is_listed_as_stream(tid, status.st_ino);
}
