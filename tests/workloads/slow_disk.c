// Preloaded, it makes each fsync() take $SYNC_DELAY_MS. Then it appends the file's path, and the
// size that the file had when the call began, to $SYNC_LOG: that much would survive a loss of
// power.
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int fsync(int fd)
{
	char link[64];
	char path[PATH_MAX] = "";
	struct stat status;
	const char *delay_ms = getenv("SYNC_DELAY_MS");
	const char *log_path = getenv("SYNC_LOG");
	if (!delay_ms || !log_path)
		abort();
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fstat(fd, &status) != 0 || readlink(link, path, sizeof(path) - 1) < 0)
		return -1;
	usleep(1000 * (useconds_t)strtoul(delay_ms, NULL, 10));
	int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	dprintf(log, "%s %lld\n", path, (long long)status.st_size);
	return close(log);
}
