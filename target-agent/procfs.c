#include "target-agent/procfs.h"

#include <dirent.h>
#include <sys/uio.h>

#include "sonde/clock.h"
#include "sonde/io.h"

#define PROC_FILE_MAX_BYTES (64 * MIB)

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
		return true;
	}
	return false;
}

bool procfs_stat_parse(const char *text, struct process_stat *stat)
{
	enum {
		PARENT = 4,
		SYSTEM = 15,
		CHILD_SYSTEM = 17,
		STACK_START = 28
	};
	// The name, which may hold anything, ends at the last parenthesis.
	char *at = strrchr(text, ')');
	if (!at || strnlen(at, 4) < 4)
		return false;
	*stat = (struct process_stat){ .state = at[2] };
	at += 4;
	for (int field = PARENT; field <= STACK_START; field++) {
		uint64_t value = take_number(&at, 10);
		if (field == PARENT)
			stat->parent = (uint32_t)value;
		else if (field == SYSTEM || field == CHILD_SYSTEM)
			stat->system_ticks += value;
		else if (field == STACK_START)
			stat->stack_start = value;
	}
	return true;
}

bool procfs_stat(uint32_t pid, struct process_stat *stat)
{
	SCOPED_BUF struct buf text = { 0 };
	return procfs_read(pid, "stat", &text) && procfs_stat_parse(buf_text(&text), stat);
}

uint64_t procfs_status_number(uint32_t pid, const char *label)
{
	SCOPED_BUF struct buf text = { 0 };
	procfs_read(pid, "status", &text);
	for (char *rest = buf_text(&text); rest;) {
		const char *line = strsep(&rest, "\n");
		const char *last = strrchr(line, '\t');
		if (last && str_starts(line, label))
			return strtoull(last, NULL, 10);
	}
	return 0;
}

size_t procfs_memory(uint32_t pid, uint64_t address, void *out, size_t len)
{
	struct iovec here = { out, len };
	struct iovec there = { (void *)(uintptr_t)address, len };
	ssize_t got = process_vm_readv((pid_t)pid, &here, 1, &there, 1, 0);
	if (got < 0 && errno == ENOSYS) {
		SCOPED_FREE char *path = str_format("/proc/%u/mem", pid);
		SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
		got = fd < 0 ? -1 : pread(fd, out, len, (off_t)address);
	}
	return got < 0 ? 0 : (size_t)got;
}

static bool descends_from_us(const struct map *parents, uint64_t pid)
{
	uint64_t self = (uint64_t)getpid();
	// The scan is no snapshot, so a reused pid could close a loop.
	for (size_t steps = 0; pid && steps < parents->len; steps++) {
		pid = map_get(parents, pid, 0);
		if (pid == self)
			return true;
	}
	return false;
}

void procfs_descendants(struct u32_vec *pids, uint64_t *system_ns)
{
	SCOPED(map_deinit) struct map parents = { 0 };
	struct process_stat stat;
	DIR *dir = opendir("/proc");
	if (!dir)
		return;
	for (struct dirent *entry; (entry = readdir(dir));) {
		uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
		if (pid && procfs_stat(pid, &stat) && stat.parent)
			map_claim(&parents, pid, 0)->value = stat.parent;
	}
	closedir(dir);
	MAP_EACH(slot, &parents) {
		uint32_t pid = (uint32_t)slot->key_a;
		if (!descends_from_us(&parents, pid) || !procfs_stat(pid, &stat))
			continue;
		*system_ns += stat.system_ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
		// A process whose main thread has exited looks like a zombie too.
		if (stat.state != 'Z' || procfs_status_number(pid, "Threads:") > 1)
			VEC_PUSH(pids, pid);
	}
}
