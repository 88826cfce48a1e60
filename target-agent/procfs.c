#include "target-agent/procfs.h"

#include <dirent.h>
#include <sys/uio.h>

#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/file_open.h"

#define PROC_FILE_MAX_BYTES (64 * MIB)
#define PF_EXITING 4
#define PF_FORKNOEXEC 0x40

bool procfs_read(uint32_t pid, const char *name, struct buf *out)
{
	SCOPED_FREE char *path = str_format("/proc/%u/%s", pid, name);
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && io_read_all(fd, out, PROC_FILE_MAX_BYTES);
}

// A number and the one separator after it.
static uint64_t take_number(char **text, int base)
{
	uint64_t value = strtoull(*text, text, base);
	*text += **text != 0;
	return value;
}

bool procfs_next_mapping(char **text, struct mapping *mapping)
{
	while (*text) {
		char *line = strsep(text, "\n");
		mapping->start = take_number(&line, 16);
		mapping->end = take_number(&line, 16);
		if (strnlen(line, 5) < 5 || mapping->end <= mapping->start)
			continue;
		mapping->writable = line[1] == 'w';
		mapping->executable = line[2] == 'x';
		line += 5;
		mapping->offset = take_number(&line, 16);
		mapping->device = take_number(&line, 16) << 32;
		mapping->device |= take_number(&line, 16);
		mapping->inode = take_number(&line, 10);
		mapping->path = line + strspn(line, " ");
		mapping->generation = 0;
		return true;
	}
	return false;
}

bool procfs_stat_parse(const char *text, struct process_stat *stat)
{
	enum {
		PARENT = 4,
		FLAGS = 9,
		USER = 14,
		SYSTEM = 15,
		CHILD_USER = 16,
		CHILD_SYSTEM = 17,
		THREADS = 20,
		START = 22,
		TOTAL = 23,
		STACK_START = 28,
		CPU = 39,
		HEAP_START = 47
	};
	// The name, which may hold anything, ends at the last parenthesis.
	char *at = strrchr(text, ')');
	if (!at || strnlen(at, 4) < 4)
		return false;
	char state = at[2];
	uint64_t fields[HEAP_START + 1];
	const char *name = memchr(text, '(', (size_t)(at - text));
	size_t name_len = name ? MIN((size_t)(at - name) - 1, KERNEL_NAME_BYTES) : 0;
	at += 4;
	for (int field = PARENT; field <= HEAP_START; field++)
		fields[field] = take_number(&at, 10);
	*stat = (struct process_stat){
		.state = state,
		.parent = (uint32_t)fields[PARENT],
		.threads = (uint32_t)fields[THREADS],
		.is_exiting = fields[FLAGS] & PF_EXITING,
		.is_forked = fields[FLAGS] & PF_FORKNOEXEC,
		.user_ticks = fields[USER],
		.system_ticks = fields[SYSTEM],
		.child_user_ticks = fields[CHILD_USER],
		.child_system_ticks = fields[CHILD_SYSTEM],
		.start_ticks = fields[START],
		.stack_start = fields[STACK_START],
		.heap_start = fields[HEAP_START],
		.cpu = (uint32_t)fields[CPU],
		.total_bytes = fields[TOTAL],
	};
	if (name)
		memcpy(stat->name, name + 1, name_len);
	return true;
}

bool procfs_thread_stat(uint32_t pid, uint32_t tid, struct process_stat *stat)
{
	SCOPED_FREE char *name = str_format("task/%u/stat", tid);
	SCOPED_BUF struct buf text = { 0 };
	return procfs_read(pid, name, &text) && procfs_stat_parse(buf_text(&text), stat);
}

uint64_t procfs_ticks_ns(uint64_t ticks)
{
	return ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void ids_list(const char *path, struct u32_vec *ids)
{
	DIR *dir = opendir(path);
	if (!dir)
		return;
	for (struct dirent *entry; (entry = readdir(dir));) {
		uint32_t id = (uint32_t)strtoul(entry->d_name, NULL, 10);
		if (id)
			VEC_PUSH(ids, id);
	}
	closedir(dir);
}

void procfs_processes(struct u32_vec *pids)
{
	ids_list("/proc", pids);
}

void procfs_descriptors(struct u32_vec *fds)
{
	ids_list("/proc/self/fd", fds);
}

void procfs_close_inherited(void)
{
	struct u32_vec fds = { 0 };
	procfs_descriptors(&fds);
	VEC_EACH(fd, &fds)
		if (*fd > STDERR_FILENO && fcntl((int)*fd, F_GETFD) == 0)
			close((int)*fd);
	VEC_FREE(&fds);
}

void procfs_threads(uint32_t pid, struct u32_vec *tids)
{
	SCOPED_FREE char *path = str_format("/proc/%u/task", pid);
	ids_list(path, tids);
}

uint32_t procfs_live_thread(uint32_t pid)
{
	struct u32_vec tids = { 0 };
	struct process_stat stat;
	uint32_t found = 0;
	procfs_threads(pid, &tids);
	for (size_t i = 0; i < tids.len && !found; i++)
		if (procfs_thread_stat(pid, tids.at[i], &stat) && !stat.is_exiting)
			found = tids.at[i];
	VEC_FREE(&tids);
	return found;
}

uint32_t procfs_newest_pid(void)
{
	SCOPED_BUF struct buf text = { 0 };
	io_read_file("/proc/loadavg", &text, KIB);
	const char *last = strrchr(buf_text(&text), ' ');
	return last ? (uint32_t)strtoul(last, NULL, 10) : 0;
}

char *procfs_name(uint32_t id)
{
	struct buf text = { 0 };
	if (!procfs_read(id, "comm", &text) || !text.len)
		buf_put_text(&text, PROCFS_NO_NAME "\n");
	text.len--;
	return buf_take_text(&text);
}

char *procfs_executable(uint32_t id)
{
	char path[PATH_MAX_BYTES] = { 0 };
	SCOPED_FREE char *link = str_format("/proc/%u/exe", id);
	if (readlink(link, path, sizeof(path) - 1) > 0 && str_ends(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = 0;
	return str_dup(path);
}

char *procfs_whole_name(uint32_t id)
{
	char *name = procfs_name(id);
	SCOPED_FREE char *file = strlen(name) == KERNEL_NAME_BYTES ? procfs_executable(id) : NULL;
	if (file && str_starts(path_base(file), name))
		str_replace(&name, str_dup(path_base(file)));
	return name;
}

bool procfs_stat(uint32_t pid, struct process_stat *stat)
{
	SCOPED_BUF struct buf text = { 0 };
	return procfs_read(pid, "stat", &text) && procfs_stat_parse(buf_text(&text), stat);
}

static uint64_t status_value(uint32_t pid, const char *label, int base)
{
	SCOPED_BUF struct buf text = { 0 };
	procfs_read(pid, "status", &text);
	for (char *rest = buf_text(&text); rest;) {
		const char *line = strsep(&rest, "\n");
		const char *last = strrchr(line, '\t');
		if (last && str_starts(line, label))
			return strtoull(last, NULL, base);
	}
	return 0;
}

uint64_t procfs_status_number(uint32_t pid, const char *label)
{
	return status_value(pid, label, 10);
}

uint64_t procfs_status_mask(uint32_t pid, const char *label)
{
	return status_value(pid, label, 16);
}

size_t procfs_memory(uint32_t pid, uint64_t address, void *out, size_t len)
{
	struct iovec here = { out, len };
	struct iovec there = { (void *)(uintptr_t)address, len };
	ssize_t got = process_vm_readv((pid_t)pid, &here, 1, &there, 1, 0);
	if (got < 0 && (errno == ENOSYS || errno == EPERM)) { // too old, or a container's filter
		SCOPED_FREE char *path = str_format("/proc/%u/mem", pid);
		SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
		got = fd < 0 ? -1 : pread(fd, out, len, (off_t)address);
	}
	return got < 0 ? 0 : (size_t)got;
}

struct process_link {
	uint32_t parent, pid;
};

static int parent_compare(const void *a, const void *b)
{
	return ORDER(((const struct process_link *)a)->parent,
		     ((const struct process_link *)b)->parent);
}

void procfs_descendants(uint32_t root, uint32_t except, struct u32_vec *pids)
{
	VEC(struct process_link) links = { 0 };
	struct u32_vec queue = { 0 };
	struct process_stat stat;
	procfs_processes(&queue);
	// Without the root, no pid that was reused during the scan can close a loop below it.
	VEC_EACH(pid, &queue)
		if (*pid != root && *pid != except && procfs_stat(*pid, &stat))
			VEC_PUSH(&links, { stat.parent, *pid });
	VEC_SORT(&links, parent_compare);
	queue.len = 0;
	VEC_PUSH(&queue, root);
	for (size_t next = 0; next < queue.len; next++) {
		uint32_t pid = queue.at[next];
		for (size_t i = VEC_COUNT_UP_TO(&links, parent, pid);
		     i-- && links.at[i].parent == pid;)
			VEC_PUSH(&queue, links.at[i].pid);
		if (next && procfs_stat(pid, &stat) && process_is_alive(&stat))
			VEC_PUSH(pids, pid);
	}
	VEC_FREE(&queue);
	VEC_FREE(&links);
}
