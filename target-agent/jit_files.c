#include "target-agent/jit_files.h"

#include <fnmatch.h>
#include <signal.h>
#include <time.h>

#include "target-agent/file_open.h"
#include "target-agent/procfs.h"

#define PROCESSES_MAX 4096
#define CLOCK_SLACK_S 2

struct jit_process {
	uint32_t inner_pid; // in its own pid namespace
	uid_t owner;
	int tmp_fd; // its own /tmp, if that is not the agent's
	int dump_fd;
	char *dump_path;
	bool wanted;
	bool is_gone; // at the last look, so its samples are all taken by the next
};

void jit_files_init(struct jit_files *jit, struct files *files)
{
	*jit = (struct jit_files){ .files = files, .not_before = time(NULL) - CLOCK_SLACK_S };
	pthread_mutex_init(&jit->lock, NULL);
}

static void process_destroy(struct jit_process *process)
{
	fd_release(&process->tmp_fd);
	fd_release(&process->dump_fd);
	free(process->dump_path);
	free(process);
}

void jit_files_deinit(struct jit_files *jit)
{
	MAP_EACH(slot, &jit->by_pid)
		process_destroy(slot->pointer);
	map_deinit(&jit->by_pid);
	pthread_mutex_destroy(&jit->lock);
}

static struct jit_process *process_get(struct jit_files *jit, uint32_t pid)
{
	struct jit_process *process = map_get_pointer(&jit->by_pid, pid, 0);
	if (process || jit->by_pid.len >= PROCESSES_MAX)
		return process;
	process = MEM_NEW(struct jit_process);
	uint32_t inner_pid = (uint32_t)procfs_status_number(pid, "NSpid:");
	*process = (struct jit_process){
		.inner_pid = inner_pid ? inner_pid : pid,
		.owner = (uid_t)procfs_status_number(pid, "Uid:"),
		.tmp_fd = -1,
		.dump_fd = -1,
	};
	SCOPED_FREE char *tmp = str_format("/proc/%u/root/tmp", pid);
	struct stat theirs;
	struct stat ours = { 0 };
	stat("/tmp", &ours);
	if (stat(tmp, &theirs) == 0 &&
	    (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino))
		process->tmp_fd = open(tmp, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	map_claim(&jit->by_pid, pid, 0)->pointer = process;
	return process;
}

void jit_files_notice(struct jit_files *jit, uint32_t pid, const struct mapping *mapping)
{
	if (mapping->path[0] == '[' && !str_starts(mapping->path, "[anon")) // [stack], [vsyscall]
		return;
	pthread_mutex_lock(&jit->lock);
	struct jit_process *process = process_get(jit, pid);
	// A runtime maps its dump as executable only so that profilers hear of it.
	if (process && process->dump_fd < 0 &&
	    fnmatch("jit-*.dump", path_base(mapping->path), 0) == 0) {
		process->dump_fd = file_open_mapped(pid, mapping);
		str_replace(&process->dump_path, str_dup(mapping->path));
	}
	pthread_mutex_unlock(&jit->lock);
}

void jit_files_want(struct jit_files *jit, uint32_t pid)
{
	pthread_mutex_lock(&jit->lock);
	struct jit_process *process = process_get(jit, pid);
	if (process)
		process->wanted = true;
	pthread_mutex_unlock(&jit->lock);
}

// Anyone can write to /tmp, so the map must be the process's own or this user's, and no link to
// something else.
static int perf_map_open(const struct jit_files *jit, const struct jit_process *process,
			 const char *path)
{
	SCOPED_FD int fd = openat(process->tmp_fd, process->tmp_fd >= 0 ? path_base(path) : path,
				  O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
	    status.st_mtime < jit->not_before ||
	    (status.st_uid != process->owner &&
	     (status.st_uid != geteuid() || status.st_nlink > 1)))
		return -1;
	return fd_take(&fd);
}

static void process_announce(struct jit_files *jit, uint32_t pid, struct jit_process *process)
{
	SCOPED_FREE char *path = str_format("/tmp/perf-%u.map", process->inner_pid);
	int map_fd = perf_map_open(jit, process, path);
	if (map_fd >= 0)
		files_announce(jit->files,
			       files_adopt(jit->files, FILE_KIND(PERF_MAP), pid, path, map_fd));
	if (process->dump_fd >= 0)
		files_announce(jit->files,
			       files_adopt(jit->files, FILE_KIND(JITDUMP), pid, process->dump_path,
					   fd_take(&process->dump_fd)));
}

static void processes_retire(struct jit_files *jit, bool all)
{
	struct u32_vec retired = { 0 };
	pthread_mutex_lock(&jit->lock);
	MAP_EACH(slot, &jit->by_pid) {
		struct jit_process *process = slot->pointer;
		if (all || process->is_gone)
			VEC_PUSH(&retired, (uint32_t)slot->key_a);
		process->is_gone = kill((pid_t)slot->key_a, 0) != 0 && errno == ESRCH;
	}
	VEC_EACH(pid, &retired) {
		struct jit_process *process = map_get_pointer(&jit->by_pid, *pid, 0);
		if (process->wanted)
			process_announce(jit, *pid, process);
		map_remove(&jit->by_pid, *pid, 0);
		process_destroy(process);
	}
	pthread_mutex_unlock(&jit->lock);
	VEC_FREE(&retired);
}

void jit_files_tend(struct jit_files *jit)
{
	processes_retire(jit, false);
}

void jit_files_announce(struct jit_files *jit)
{
	processes_retire(jit, true);
}
