#include "target-agent/scratch.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "sonde/base.h"

int scratch_on_disk(const char *preferred_dir)
{
	const char *dirs[] = { preferred_dir, getenv("TMPDIR"), "/var/tmp",
			       "/tmp",	      "/dev/shm",	getenv("HOME") };
	ARRAY_EACH(dir, dirs) {
		if (!*dir || !**dir)
			continue;
		SCOPED_FREE char *path = str_format("%s/.sonde-XXXXXX", *dir);
		int fd = mkostemp(path, O_CLOEXEC);
		if (fd >= 0) {
			unlink(path);
			return fd;
		}
	}
	return -1;
}

int scratch_in_memory(void)
{
	int fd = memfd_create("sonde", MFD_CLOEXEC);
	return fd >= 0 ? fd : scratch_on_disk(NULL);
}

int scratch_sealed(unsigned bytes)
{
	SCOPED_FD int fd = memfd_create("sonde", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		fd = scratch_on_disk("/dev/shm");
	if (ftruncate(fd, bytes) != 0)
		return -1;
#ifdef F_ADD_SEALS
	fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
#endif
	return fd_take(&fd);
}
