#include "target-agent/trace_privileges.h"

#include <endian.h>
#include <errno.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "target-agent/procfs.h"
#include "target-agent/trace_descriptor.h"

#define SET_GROUP_BITS (S_ISGID | S_IXGRP)

// The value of security.capability, in little-endian halves.
struct file_capabilities {
	uint32_t version;
	struct {
		uint32_t permitted, inheritable;
	} halves[2];
	uint32_t root_user;
};

bool thread_is_closed(uint32_t tid)
{
	char first;
	SCOPED_FREE char *path = descriptor_path((pid_t)tid, DESCRIPTOR_OF_PROGRAM);
	return readlink(path, &first, 1) < 0 && errno == EACCES;
}

static uint64_t halves_join(uint32_t low, uint32_t high)
{
	return le32toh(low) | (uint64_t)le32toh(high) << 32;
}

static bool capabilities_lack(uint32_t pid, uint64_t permitted, uint64_t inheritable)
{
	return ((permitted & procfs_status_mask(pid, "CapBnd:")) |
		(inheritable & procfs_status_mask(pid, "CapInh:"))) &
	       ~procfs_status_mask(pid, "CapPrm:");
}

// Its server may be traced too, and could then not answer the tracer.
static bool is_on_nosuid_fuse(uint32_t pid, const struct stat *file)
{
	SCOPED_BUF struct buf text = { 0 };
	char device[16];
	if (major(file->st_dev))
		return false;
	snprintf(device, sizeof(device), " 0:%u ", minor(file->st_dev));
	procfs_read(pid, "mountinfo", &text);
	char *rest = strstr(buf_text(&text), device);
	const char *line = strsep(&rest, "\n");
	return line && strstr(line, ",nosuid") && strstr(line, " - fuse");
}

// What the file asks for is compared with what the process got, so no rule for tracers is needed.
static bool file_asks_more(uint32_t pid, const struct stat *file)
{
	SCOPED_FREE char *path = descriptor_path((pid_t)pid, DESCRIPTOR_OF_PROGRAM);
	struct file_capabilities asked = { 0 };
	struct statvfs mount;
	bool more =
		(file->st_mode & S_ISUID && file->st_uid != procfs_status_number(pid, "Uid:")) ||
		((file->st_mode & SET_GROUP_BITS) == SET_GROUP_BITS &&
		 file->st_gid != procfs_status_number(pid, "Gid:")) ||
		(getxattr(path, "security.capability", &asked, sizeof(asked)) > 0 &&
		 capabilities_lack(
			 pid, halves_join(asked.halves[0].permitted, asked.halves[1].permitted),
			 halves_join(asked.halves[0].inheritable, asked.halves[1].inheritable)));
	return more && !(statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID);
}

// At any exec, root regains the capabilities that it had put down.
static bool root_is_weakened(uint32_t pid)
{
	return !geteuid() && !procfs_status_number(pid, "Uid:") &&
	       capabilities_lack(pid, UINT64_MAX, 0);
}

enum privileges privileges_check(uint32_t pid)
{
	struct stat file;
	bool seen = descriptor_status((pid_t)pid, DESCRIPTOR_OF_PROGRAM, &file);
	bool suspect = seen ? (!is_on_nosuid_fuse(pid, &file) && file_asks_more(pid, &file)) ||
				       root_is_weakened(pid)
			    : thread_is_closed(pid);
	if (!suspect || procfs_status_number(pid, "NoNewPrivs:"))
		return PRIVILEGES_AS_UNTRACED;
	return seen ? PRIVILEGES_WITHHELD : PRIVILEGES_HIDDEN;
}
