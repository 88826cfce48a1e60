#include "host/import/here.h"

#include <link.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "sonde/clock.h"
#include "sonde/io.h"

static bool has_our_name(const struct recording *recording)
{
	struct utsname us;
	return recording->hostname && recording->release && uname(&us) == 0 &&
	       str_eq(recording->hostname, us.nodename) && str_eq(recording->release, us.release);
}

static bool is_before_recording(const struct recording *recording, uint64_t date_ns)
{
	return !recording->written_by_ns || date_ns <= recording->written_by_ns;
}

// A rebuilt program often gets its old inode again, with another generation. An overlay shows
// another device than the kernel recorded, and a container has another name.
bool here_has_file(const struct recording *recording, const struct recorded_file *file)
{
	struct stat status;
	long ours = 0;
	SCOPED_FD int fd = io_open_regular(file->path, &status);
	if (fd < 0 || !is_before_recording(recording, timespec_ns(status.st_mtim)))
		return false;
	if (!file->inode)
		return has_our_name(recording);
	bool has_generations = file->generation && ioctl(fd, FS_IOC_GETVERSION, &ours) == 0;
	if (file->inode != status.st_ino ||
	    (has_generations && (uint32_t)ours != (uint32_t)file->generation))
		return false;
	return has_our_name(recording) ||
	       (file->device == status.st_dev && (has_generations || !recording->hostname));
}

static uint64_t boot_date_ns(void)
{
	struct timespec now;
	struct timespec up;
	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &up);
	return timespec_ns(now) - timespec_ns(up);
}

// A recording that was never finished names no machine, but its files may.
bool here_is_recorder(const struct recording *recording, const struct mapped *mapped)
{
	if (!is_before_recording(recording, boot_date_ns()))
		return false;
	if (recording->hostname)
		return has_our_name(recording);
	VEC_EACH(file, &mapped->files)
		if (file->is_touched && file->inode && here_has_file(recording, file))
			return true;
	return false;
}

bool here_had_begun(const struct recording *recording, const char *path)
{
	struct statx status;
	if (statx(AT_FDCWD, path, 0, STATX_BTIME | STATX_MTIME, &status) != 0)
		return false;
	struct statx_timestamp begun =
		status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
	return is_before_recording(recording, (uint64_t)begun.tv_sec * NS_PER_S + begun.tv_nsec);
}

// Its section headers come last.
void here_vdso(struct buf *image)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	if (header)
		buf_put(image, header,
			header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}
