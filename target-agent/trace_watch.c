#include "target-agent/trace_watch.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "sonde/clock.h"

#define TEXT_BYTES 1024
#define SPARE_DESCRIPTORS 16

static bool text_read(const struct watch *watch, int *held, const char *name, char text[TEXT_BYTES])
{
	SCOPED_FD int fd = -1;
	if (*held < 0) {
		struct rlimit limit;
		snprintf(text, TEXT_BYTES, "/proc/%u/task/%u/%s", watch->pid, watch->tid, name);
		fd = open(text, O_RDONLY | O_CLOEXEC);
		getrlimit(RLIMIT_NOFILE, &limit);
		if ((rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur)
			*held = fd_take(&fd);
	}
	ssize_t got = pread(MAX(fd, *held), text, TEXT_BYTES - 1, 0);
	text[MAX(got, 0)] = 0;
	return got > 0;
}

void watch_read_stat(struct watch *watch)
{
	char text[TEXT_BYTES];
	if (!text_read(watch, &watch->stat_fd, "stat", text) ||
	    !procfs_stat_parse(text, &watch->stat))
		watch->stat.state = 'X';
}

void watch_read_time(struct watch *watch)
{
	char text[TEXT_BYTES];
	char *at = text;
	text_read(watch, &watch->schedstat_fd, "schedstat", text);
	uint64_t cpu_ns = strtoull(at, &at, 10);
	strtoull(at, &at, 10); // its wait for a CPU
	watch->turns = strtoull(at, &at, 10);
	if (!watch->turns) {
		watch_read_stat(watch);
		cpu_ns = procfs_ticks_ns(watch->stat.user_ticks + watch->stat.system_ticks);
	}
	watch->cpu_ns = MAX(watch->cpu_ns, cpu_ns);
}

void watch_init(struct watch *watch, uint32_t pid, uint32_t tid)
{
	*watch = (struct watch){ pid, tid, -1, -1, .active_ns = clock_now_ns() };
	watch_read_time(watch);
	watch_read_stat(watch);
}

void watch_deinit(struct watch *watch)
{
	fd_release(&watch->stat_fd);
	fd_release(&watch->schedstat_fd);
}

bool watch_is_running(struct watch *watch, uint64_t now_ns)
{
	uint64_t turns = watch->turns;
	watch_read_time(watch);
	if (turns && turns == watch->turns && watch->stat.state != 'R')
		return false;
	if (watch->turns)
		watch_read_stat(watch);
	if (watch->stat.state == 'R' || turns != watch->turns)
		watch->active_ns = now_ns;
	return watch->stat.state == 'R';
}

void watch_note_stop(struct watch *watch, bool time_is_read)
{
	if (!time_is_read)
		watch_read_time(watch);
	watch->stat.state = 't';
}
