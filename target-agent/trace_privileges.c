#include "target-agent/trace_privileges.h"

#include <endian.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "target-agent/procfs.h"

#define SET_GROUP_BITS (S_ISGID | S_IXGRP)

// The value of security.capability, in little-endian halves.
struct file_capabilities {
	uint32_t version;
	struct {
		uint32_t permitted, inheritable;
	} halves[2];
	uint32_t root_user;
};

static char *executable_link(uint32_t tid)
{
	return str_format("/proc/%u/exe", tid);
}

bool thread_is_closed(uint32_t tid)
{
	struct stat file;
	SCOPED_FREE char *path = executable_link(tid);
	return stat(path, &file) != 0 && errno == EACCES;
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

// What the file asks for is compared with what the process got, so no rule for tracers is needed.
static bool file_asks_more(uint32_t pid, const char *path, const struct stat *file)
{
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

enum privileges privileges_check(uint32_t pid)
{
	struct stat file;
	SCOPED_FREE char *path = executable_link(pid);
	bool hidden = stat(path, &file) != 0;
	// At any exec, root regains the capabilities that it had put down.
	bool suspect = hidden ? errno == EACCES
			      : file_asks_more(pid, path, &file) ||
					(!geteuid() && !procfs_status_number(pid, "Uid:") &&
					 capabilities_lack(pid, UINT64_MAX, 0));
	if (!suspect || procfs_status_number(pid, "NoNewPrivs:"))
		return PRIVILEGES_AS_UNTRACED;
	return hidden ? PRIVILEGES_HIDDEN : PRIVILEGES_WITHHELD;
}
