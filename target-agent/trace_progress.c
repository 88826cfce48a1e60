#include "target-agent/trace_progress.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "sonde/clock.h"

#define TEXT_BYTES 1024
#define SPARE_DESCRIPTORS 16

static bool text_read(const struct progress *progress, int *held, const char *name,
		      char text[TEXT_BYTES])
{
	SCOPED_FD int fd = -1;
	if (*held < 0) {
		struct rlimit limit;
		snprintf(text, TEXT_BYTES, "/proc/%u/task/%u/%s", progress->pid, progress->tid,
			 name);
		fd = open(text, O_RDONLY | O_CLOEXEC);
		getrlimit(RLIMIT_NOFILE, &limit);
		if ((rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur)
			*held = fd_take(&fd);
	}
	ssize_t got = pread(MAX(fd, *held), text, TEXT_BYTES - 1, 0);
	text[MAX(got, 0)] = 0;
	return got > 0;
}

void progress_read_stat(struct progress *progress)
{
	char text[TEXT_BYTES];
	if (!text_read(progress, &progress->stat_fd, "stat", text) ||
	    !procfs_stat_parse(text, &progress->stat))
		progress->stat.state = 'X';
}

void progress_read_time(struct progress *progress)
{
	char text[TEXT_BYTES];
	char *at = text;
	text_read(progress, &progress->schedstat_fd, "schedstat", text);
	uint64_t cpu_ns = strtoull(at, &at, 10);
	progress->waited_ns = strtoull(at, &at, 10);
	uint64_t turns = strtoull(at, &at, 10);
	if (turns != progress->turns)
		progress->asleep_ns = 0;
	progress->turns = turns;
	if (!progress->turns) {
		progress_read_stat(progress);
		cpu_ns = procfs_ticks_ns(progress->stat.user_ticks + progress->stat.system_ticks);
	}
	progress->cpu_ns = MAX(progress->cpu_ns, cpu_ns);
}

void progress_init(struct progress *progress, uint32_t pid, uint32_t tid)
{
	*progress = (struct progress){ pid, tid, -1, -1, .active_ns = clock_now_ns() };
	progress_read_time(progress);
	progress_read_stat(progress);
}

void progress_deinit(struct progress *progress)
{
	fd_release(&progress->stat_fd);
	fd_release(&progress->schedstat_fd);
}

bool progress_is_running(struct progress *progress, uint64_t now_ns)
{
	uint64_t turns = progress->turns;
	uint64_t cpu_ns = progress->cpu_ns;
	progress_read_time(progress);
	// One that was seen on its way to sleep may run on without leaving its CPU.
	if (turns && turns == progress->turns && cpu_ns == progress->cpu_ns &&
	    progress->stat.state != 'R')
		return false;
	if (progress->turns)
		progress_read_stat(progress);
	if (progress->stat.state == 'R' || turns != progress->turns)
		progress->active_ns = now_ns;
	progress->asleep_ns = progress->stat.state == 'S' ? clock_now_ns() : 0;
	return progress->stat.state == 'R';
}

uint64_t progress_asleep_since(struct progress *progress)
{
	uint64_t turns = progress->turns;
	uint64_t asleep_ns = progress->asleep_ns;
	progress_read_time(progress);
	bool woke_once = turns && progress->turns == turns + 1;
	return asleep_ns && woke_once ? asleep_ns : clock_now_ns();
}

void progress_note_stop(struct progress *progress, bool time_is_read)
{
	if (!time_is_read)
		progress_read_time(progress);
	progress->stat.state = 't';
	progress->asleep_ns = 0;
}
