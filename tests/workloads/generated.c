// Runs generated x86-64 code with frame pointers, twice at one address, and names it in a jitdump
// as "first" and "second"; or with an argument, writes that to its perf map.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#ifndef FIRST_S
#define FIRST_S 0.3
#endif

// push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

static void announce(FILE *dump, void *address, const char *name)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t record[] = {
		(uint64_t)(56 + strlen(name) + 1) << 32,
		(uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
		0,
		(uintptr_t)address,
		(uintptr_t)address,
		sizeof(code),
		0,
	};
	fwrite(record, sizeof(record), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fflush(dump);
}

KEPT void run_generated(void (*function)(long), double until)
{
	while (thread_seconds() < until)
		function(1000000);
}

int main(int argc, char **argv)
{
	char path[64];
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof(code));
	snprintf(path, sizeof(path), argc > 1 ? "/tmp/perf-%d.map" : "/tmp/jit-%d.dump", getpid());
	FILE *file = fopen(path, "w+");
	if (!file)
		return 1;
	if (argc > 1) {
		fprintf(file, "%p %zx %s\n", page, sizeof(code), argv[1]);
		fflush(file);
	} else {
		fwrite((uint32_t[10]){ 0x4a695444, 1, 40 }, 40, 1, file);
		announce(file, page, "first");
		if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) ==
		    MAP_FAILED)
			return 1;
	}
	run_generated((void (*)(long))page, FIRST_S);
	if (argc == 1)
		announce(file, page, "second");
	run_generated((void (*)(long))page, 0.4);
	return fclose(file);
}
