// A JIT runtime for x86-64 that follows its arguments, and names its code in a perf map.
//   @N         chooses one of the slots of its page of code
//   =NAME      names that slot, and flushes the map; ~NAME leaves the line in the buffer
//   SECONDS    runs the slot for so much CPU time
//   fork       goes on in a child, with a map of its own
//   truncate   empties the map
//   +NAME      names that slot in a jitdump, which is in $JITDUMPDIR or /tmp
//   cut        names it "dumped" there, and breaks off in the next record
//   split:NAME goes on in a child, while the parent soon reuses the slot for NAME in its jitdump
//   idle:MS    sleeps
//   crowd:N    runs N short children that each have generated code
//   from:FILE  takes its page from a file that is no ELF image
//   wait       prints a line, and waits for the file "gate"
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define PAGE_BYTES 4096
#define SLOT_BYTES 64

// push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

static char *page_make(int fd)
{
	char *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
	if (page == MAP_FAILED)
		exit(1);
	for (size_t at = 0; at < PAGE_BYTES; at += SLOT_BYTES)
		memcpy(page + at, code, sizeof(code));
	return page;
}

static FILE *file_open(const char *dir, const char *prefix, const char *suffix, const char *mode)
{
	char path[256];
	snprintf(path, sizeof(path), "%s/%s-%d.%s", dir ? dir : "/tmp", prefix, getpid(), suffix);
	FILE *file = fopen(path, mode);
	if (!file)
		exit(1);
	return file;
}

static void dump_write(const char *slot, const char *name, size_t missing)
{
	static FILE *dump;
	static uint64_t index;
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t record[8] = { UINT64_C(64) << 32,
			       (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec),
			       0,
			       (uintptr_t)slot,
			       (uintptr_t)slot,
			       sizeof(code),
			       index++ };
	snprintf((char *)&record[7], sizeof(record[7]), "%s", name);
	if (!dump) {
		dump = file_open(getenv("JITDUMPDIR"), "jit", "dump", "w+");
		fwrite((uint32_t[10]){ 0x4a695444, 1, 40 }, 40, 1, dump);
		if (fflush(dump) != 0 || mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE,
					      fileno(dump), 0) == MAP_FAILED)
			exit(1);
	}
	fwrite(record, sizeof(record) - missing, 1, dump);
	fflush(dump);
}

KEPT void run_generated(void (*function)(long), double seconds)
{
	for (double until = thread_seconds() + seconds; thread_seconds() < until;)
		function(1000000);
}

int main(int argc, char **argv)
{
	char *page = page_make(-1);
	char *slot = page;
	FILE *map = NULL;
	for (int i = 1; i < argc; i++) {
		const char *step = argv[i];
		const char *value = strchr(step, ':');
		if (*step == '@') {
			slot = page + SLOT_BYTES * strtol(step + 1, NULL, 10);
		} else if (*step == '=' || *step == '~') {
			map = map ? map : file_open(NULL, "perf", "map", "a");
			fprintf(map, "%p %zx %s\n", (void *)slot, sizeof(code), step + 1);
			if (*step == '=')
				fflush(map);
		} else if (strcmp(step, "fork") == 0) {
			if (fork())
				return wait(NULL) < 0;
			map = NULL;
		} else if (strcmp(step, "truncate") == 0) {
			fclose(file_open(NULL, "perf", "map", "w"));
		} else if (strcmp(step, "cut") == 0) {
			dump_write(slot, "dumped", 0);
			dump_write(slot, "dumped", 8);
		} else if (*step == '+') {
			dump_write(slot, step + 1, 0);
		} else if (value && *step == 'i') {
			usleep((useconds_t)strtol(value + 1, NULL, 10) * 1000);
		} else if (value && *step == 's') {
			if (!fork())
				continue;
			usleep(100000);
			dump_write(slot, value + 1, 0);
			return wait(NULL) < 0;
		} else if (value && *step == 'c') {
			for (long left = strtol(value + 1, NULL, 10); left--; wait(NULL))
				if (!fork())
					_exit(!page_make(-1));
		} else if (value) {
			slot = page = page_make(open(value + 1, O_RDONLY));
		} else if (strcmp(step, "wait") == 0) {
			for (dprintf(STDOUT_FILENO, "waiting\n"); access("gate", F_OK) != 0;)
				usleep(10000);
		} else {
			run_generated((void (*)(long))slot, strtod(step, NULL));
		}
	}
	return 0;
}
