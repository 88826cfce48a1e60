#include "target-agent/trace_descriptor.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "target-agent/procfs.h"

#define MEMORY_DEVICES 1
#define KERNEL_LOG 11 // among those; it gives one record at a time

static char *path_of(pid_t tid, int fd)
{
	return str_format("/proc/%d/fd/%d", tid, fd);
}

mode_t descriptor_type(pid_t tid, int fd)
{
	struct stat status;
	SCOPED_FREE char *path = path_of(tid, fd);
	return stat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool descriptor_fills_buffers(pid_t tid, int fd)
{
	struct stat status;
	SCOPED_FREE char *path = path_of(tid, fd);
	return stat(path, &status) == 0 && S_ISCHR(status.st_mode) &&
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
	SCOPED_FREE char *path = path_of(tid, fd);
	if (getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) < 0)
		return guess;
	ARRAY_EACH(name, streams)
		if (str_starts(protocol, *name))
			return true;
	// Before Linux 5.15, local sockets of every type have this one name.
	return str_eq(protocol, "UNIX") && stat(path, &status) == 0 &&
	       is_listed_as_stream(tid, status.st_ino);
}
