// Sonde leaves the last of a disk to the programs that it shares the disk with.
#pragma once

#include <errno.h>
#include <sys/statvfs.h>

#include "sonde/base.h"

// The reserve is a tenth of the file system, and at most this.
#define DISK_RESERVE_MAX_BYTES (64 * MIB)

// Whether `bytes` more may be written beside the file or folder `fd`. If not, errno is ENOSPC.
static inline bool disk_has_room(int fd, uint64_t bytes)
{
	struct statvfs disk;
	if (fstatvfs(fd, &disk) != 0 || !disk.f_blocks)
		return true;
	uint64_t reserve =
		MIN((uint64_t)disk.f_blocks * disk.f_frsize / 10, DISK_RESERVE_MAX_BYTES);
	if ((uint64_t)disk.f_bavail * disk.f_frsize >= reserve + bytes)
		return true;
	errno = ENOSPC;
	return false;
}
