#include "target-agent/jit_files.h"

#include <fnmatch.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "proto/message.h"
#include "target-agent/file_open.h"
#include "target-agent/jit_tail.h"
#include "target-agent/procfs.h"

#define LOOK_INTERVAL_NS (20 * NS_PER_MS)
#define LOOKS_MAX 256
#define SWEEP_INTERVAL_NS (500 * NS_PER_MS)
#define EAGER_NS NS_PER_S // for so long, a map that is not there is sought at each look
#define STEP_PIECES 8
#define RING_EARLY_BYTES (16 * MIB) // further names wait for the end, to leave room for the samples
#define CLOCK_SLACK_NS (2 * NS_PER_S)
#define ANCESTORS_MAX 16

struct jit_process {
	struct jit_notice about;
	struct jit_process *parent; // until the host has been told of it
	unsigned heirs, ancestors;
	uint32_t inner_pid; // in its own pid namespace
	uid_t owner;
	int tmp_fd; // its own /tmp, if that is not the agent's and a descriptor was to spare
	uint64_t not_before_ns, eager_ns;
	struct jit_tail map, dump;
	bool is_examined, has_own_tmp, wanted;
	bool frees_dump;     // between looks, so that its file system can be unmounted
	unsigned times_gone; // after the second, its samples have all been taken
};

void jit_files_init(struct jit_files *jit, struct files *files)
{
	*jit = (struct jit_files){ .files = files,
				   .not_before_ns =
					   clock_read_ns(CLOCK_REALTIME) - CLOCK_SLACK_NS };
	pthread_mutex_init(&jit->lock, NULL);
}

static size_t descriptors_of(const struct jit_process *process)
{
	return (size_t)(process->tmp_fd >= 0) + (process->map.fd >= 0) + (process->dump.fd >= 0);
}

static void process_destroy(struct jit_files *jit, struct jit_process *process)
{
	jit->descriptors -= descriptors_of(process);
	fd_release(&process->tmp_fd);
	jit_tail_deinit(&process->map);
	jit_tail_deinit(&process->dump);
	free((char *)process->about.dump.path);
	free(process);
}

void jit_files_deinit(struct jit_files *jit)
{
	MAP_EACH(slot, &jit->by_space)
		process_destroy(jit, slot->pointer);
	map_deinit(&jit->by_space);
	VEC_EACH(notice, &jit->notices)
		free((char *)notice->dump.path);
	VEC_FREE(&jit->notices);
	pthread_mutex_destroy(&jit->lock);
}

bool mapping_is_jitdump(const struct mapping *mapping)
{
	return fnmatch("jit-*.dump*", path_base(mapping->path), 0) == 0;
}

void jit_files_notice(struct jit_files *jit, struct jit_notice notice)
{
	notice.dump.path = notice.dump.path ? str_dup(notice.dump.path) : NULL;
	pthread_mutex_lock(&jit->lock);
	VEC_PUSH(&jit->notices, notice);
	pthread_mutex_unlock(&jit->lock);
	eventfd_write(jit->files->outbox->wake_fd, 1);
}

static bool has_spare_descriptor(const struct jit_files *jit)
{
	return jit->descriptors < jit->files->budget / 8;
}

static struct jit_process *process_get(struct jit_files *jit, uint32_t space, uint32_t pid)
{
	struct map_slot *slot = map_claim(&jit->by_space, space, 0);
	if (slot->pointer)
		return slot->pointer;
	struct jit_process *process = slot->pointer = MEM_NEW(struct jit_process);
	*process = (struct jit_process){ .about = { space, pid },
					 .inner_pid = pid,
					 .tmp_fd = -1,
					 .not_before_ns = jit->not_before_ns,
					 .map = { FILE_KIND(PERF_MAP), -1 },
					 .dump = { FILE_KIND(JITDUMP), -1 } };
	return process;
}

static void parent_set(struct jit_process *process, struct jit_process *parent, uint64_t forked_ns)
{
	if (process->about.parent_space || parent == process || parent->ancestors >= ANCESTORS_MAX)
		return;
	process->parent = parent;
	process->owner = parent->owner;
	process->ancestors = parent->ancestors + 1;
	process->about.parent_space = parent->about.space;
	process->about.forked_ns = forked_ns;
	parent->heirs++;
}

// It must be soon, since only a process that lives can tell these.
static void process_examine(struct jit_files *jit, struct jit_process *process)
{
	uint32_t pid = process->about.pid;
	struct process_stat stat;
	process->eager_ns = clock_now_ns();
	if (process->is_examined || !procfs_stat(pid, &stat))
		return;
	process->is_examined = true;
	uint64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - procfs_ticks_ns(stat.start_ticks);
	uint64_t now_ns = clock_now_ns();
	if (!(process->about.space & SPACE_OF_PID))
		process->not_before_ns = clock_read_ns(CLOCK_REALTIME) - age_ns - CLOCK_SLACK_NS;
	else if (stat.is_forked && stat.parent)
		parent_set(process, process_get(jit, stat.parent | SPACE_OF_PID, stat.parent),
			   now_ns - MIN(now_ns, age_ns));
	uint32_t inner_pid = (uint32_t)procfs_status_number(pid, "NSpid:");
	process->inner_pid = inner_pid ? inner_pid : pid;
	process->owner = (uid_t)procfs_status_number(pid, "Uid:");
	SCOPED_FREE char *tmp = str_format("/proc/%u/root/tmp", pid);
	struct stat theirs;
	struct stat ours = { 0 };
	fstatat(AT_FDCWD, "/tmp", &ours, 0);
	process->has_own_tmp = fstatat(AT_FDCWD, tmp, &theirs, 0) == 0 &&
			       (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
	if (process->has_own_tmp && has_spare_descriptor(jit))
		process->tmp_fd = open(tmp, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	jit->descriptors += process->tmp_fd >= 0;
}

static Pb__JitNames names_of(const struct jit_process *process)
{
	Pb__JitNames names = PB__JIT_NAMES__INIT;
	names.space = process->about.space;
	return names;
}

static void names_send(struct jit_files *jit, Pb__JitNames *names)
{
	Pb__Record record = PB__RECORD__INIT;
	record.body_case = PB__RECORD__BODY_JIT_NAMES;
	record.jit_names = names;
	outbox_force(jit->files->outbox, &record);
}

static void process_want(struct jit_files *jit, struct jit_process *process)
{
	while (process && !process->wanted) {
		Pb__JitNames names = names_of(process);
		process->wanted = true;
		process_examine(jit, process);
		PB_SET(&names, parent_space, process->about.parent_space);
		PB_SET(&names, forked_ns, process->about.forked_ns);
		process = MEM_TAKE(process->parent);
		if (process) {
			process->heirs--;
			names_send(jit, &names);
		}
	}
}

// A forked child has its parent's mapping of a dump too, which names the parent's pid.
static struct jit_process *dump_writer(struct jit_files *jit, struct jit_process *process,
				       const char *path)
{
	unsigned long pid = strtoul(path_base(path) + strlen("jit-"), NULL, 10);
	struct jit_process *writer = process;
	for (size_t depth = 0; writer && depth <= ANCESTORS_MAX; depth++) {
		process_examine(jit, writer);
		if (writer->inner_pid == pid)
			return writer;
		writer = map_get_pointer(&jit->by_space, writer->about.parent_space, 0);
	}
	return process;
}

// Most forks are followed by an exec, so a child is examined only once it is wanted.
static void notice_take(struct jit_files *jit, const struct jit_notice *notice)
{
	if (!notice->pid) {
		process_want(jit, map_get_pointer(&jit->by_space, notice->space, 0));
		return;
	}
	struct jit_process *process = process_get(jit, notice->space, notice->pid);
	if (notice->parent_space)
		parent_set(process, process_get(jit, notice->parent_space, notice->parent_pid),
			   notice->forked_ns);
	else
		process_examine(jit, process);
	if (notice->dump.path)
		process = dump_writer(jit, process, notice->dump.path);
	if (process->about.dump.path)
		free((char *)notice->dump.path);
	else
		process->about.dump = notice->dump;
}

static void notices_take(struct jit_files *jit)
{
	pthread_mutex_lock(&jit->lock);
	__typeof__(jit->notices) notices = jit->notices;
	jit->notices = (__typeof__(notices)){ 0 };
	pthread_mutex_unlock(&jit->lock);
	VEC_EACH(notice, &notices)
		notice_take(jit, notice);
	if (notices.len)
		jit->due_ns = MIN(jit->due_ns, clock_now_ns() + LOOK_INTERVAL_NS / 4);
	VEC_FREE(&notices);
}

// Anyone can write to /tmp, so the map must be the process's own or this user's, and no link to
// something else.
static int perf_map_open(const struct jit_process *process)
{
	bool is_far = process->has_own_tmp && process->tmp_fd < 0;
	SCOPED_FREE char *root = str_format(is_far ? "/proc/%u/root" : "", process->about.pid);
	SCOPED_FREE char *path = str_format("%s/tmp/perf-%u.map", root, process->inner_pid);
	SCOPED_FD int fd = openat(process->tmp_fd, process->tmp_fd >= 0 ? path_base(path) : path,
				  O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (status.st_uid != process->owner &&
	     (status.st_uid != geteuid() || status.st_nlink > 1)))
		return -1;
	return fd_take(&fd);
}

static void tail_look(struct jit_files *jit, struct jit_process *process, struct jit_tail *tail)
{
	struct stat status;
	bool is_map = tail == &process->map;
	uint64_t now_ns = clock_now_ns();
	bool is_open = tail->fd >= 0 && fstat(tail->fd, &status) == 0;
	if (!is_open || (is_map && !status.st_nlink)) {
		int fd = is_map ? perf_map_open(process)
				: file_open_mapped(process->about.pid, &process->about.dump);
		if (fd >= 0) {
			fd_release(&tail->fd);
			tail->fd = fd;
			is_open = fstat(fd, &status) == 0;
			if (!is_map && !tail->was_found)
				process->frees_dump |=
					file_holds_is_fleeting(&jit->files->holds, fd, 0);
		}
	}
	if (is_open)
		jit_tail_look(tail, &status, is_map ? process->not_before_ns : 0);
	else
		tail->looked_ns = now_ns;
}

static bool is_gone(const struct jit_process *process)
{
	return kill((pid_t)process->about.pid, 0) != 0 && errno == ESRCH;
}

// Sends at most that many pieces of each file.
static void process_follow(struct jit_files *jit, struct jit_process *process, size_t pieces)
{
	struct jit_tail *tails[] = { &process->map, &process->dump };
	bool has_ended = process->dump.fd >= 0 && is_gone(process);
	jit->descriptors -= descriptors_of(process);
	for (size_t i = 0; i < (process->about.dump.path ? 2 : 1); i++) {
		tail_look(jit, process, tails[i]);
		for (size_t sent = 0, bytes = 1; process->wanted && sent < pieces && bytes;
		     sent++) {
			bytes = jit_tail_send(tails[i], names_of(process), jit->files->outbox);
			jit->sent_bytes += bytes;
		}
		if (!has_spare_descriptor(jit))
			fd_release(&tails[i]->fd);
	}
	bool is_sending = process->wanted && process->dump.unsent.len;
	if (process->dump.fd >= 0 && !is_sending && (process->frees_dump || has_ended))
		fd_release(&process->dump.fd);
	jit->descriptors += descriptors_of(process);
}

static void process_finish(struct jit_files *jit, struct jit_process *process)
{
	Pb__JitNames names = names_of(process);
	if (!process->wanted)
		return;
	// A runtime that lives may be in the middle of a record.
	bool has_ended = is_gone(process);
	if (has_ended)
		jit_tail_close(&process->map);
	process_follow(jit, process, SIZE_MAX);
	PB_SET(&names, is_cut,
	       process->dump.is_damaged || (has_ended && jit_tail_is_cut(&process->dump)));
	PB_SET(&names, is_short, process->map.unsent.len || process->dump.unsent.len);
	if (names.is_cut || names.is_short)
		names_send(jit, &names);
}

static void processes_sweep(struct jit_files *jit)
{
	struct u32_vec retired = { 0 };
	MAP_EACH(slot, &jit->by_space) {
		struct jit_process *process = slot->pointer;
		if (process->times_gone || is_gone(process))
			process->times_gone++;
		if (process->dump.fd >= 0 &&
		    !file_is_mapped(process->about.pid, &process->about.dump))
			process->frees_dump = true;
		if (process->times_gone >= 2 && !process->heirs)
			VEC_PUSH(&retired, process->about.space);
	}
	VEC_EACH(space, &retired) {
		struct jit_process *process = map_get_pointer(&jit->by_space, *space, 0);
		process_finish(jit, process);
		if (process->parent)
			process->parent->heirs--;
		map_remove(&jit->by_space, *space, 0);
		process_destroy(jit, process);
	}
	VEC_FREE(&retired);
}

// With very many processes, each has its turn at one of several looks.
static void processes_look(struct jit_files *jit, uint64_t now_ns, bool seeks)
{
	size_t shares = jit->by_space.len / LOOKS_MAX + 1;
	size_t place = jit->turn++;
	size_t pieces =
		jit->has_ring_buffer && jit->sent_bytes > RING_EARLY_BYTES ? 0 : STEP_PIECES;
	jit->due_ns = jit->swept_ns + SWEEP_INTERVAL_NS;
	MAP_EACH(slot, &jit->by_space) {
		struct jit_process *process = slot->pointer;
		bool is_followed =
			!process->times_gone &&
			(process->wanted || process->map.was_found || process->about.dump.path ||
			 now_ns < process->eager_ns + EAGER_NS);
		if (is_followed)
			jit->due_ns = MIN(jit->due_ns, now_ns + LOOK_INTERVAL_NS);
		if ((is_followed && place++ % shares == 0) || (seeks && process->wanted))
			process_follow(jit, process, pieces);
	}
}

int jit_files_step(struct jit_files *jit)
{
	notices_take(jit);
	uint64_t now_ns = clock_now_ns();
	bool sweeps = now_ns >= jit->swept_ns + SWEEP_INTERVAL_NS;
	if (sweeps) {
		processes_sweep(jit);
		jit->swept_ns = now_ns;
	}
	if (sweeps || now_ns >= jit->due_ns)
		processes_look(jit, now_ns, sweeps);
	return jit->by_space.len ? (int)((jit->due_ns - now_ns) / NS_PER_MS) + 1 : INT32_MAX;
}

void jit_files_flush(struct jit_files *jit)
{
	notices_take(jit);
	MAP_EACH(slot, &jit->by_space)
		process_finish(jit, slot->pointer);
}
