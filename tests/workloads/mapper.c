// Programs with unusual mappings.
//   mapper storm N              maps N nameless files, each at a new address, and unmaps them
//   mapper hoard N COMMAND...   keeps N nameless files mapped and open while the command runs
//   mapper zip FILE AT N ENTRY  maps N bytes of the file from AT, and calls ENTRY bytes into them
//   mapper moved                moves all its text to anonymous memory, and works after the gate
//   mapper prefork N            has N children that each work briefly after the gate, and exit
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define PAGE_BYTES 4096L
#define EXECUTABLE (PROT_READ | PROT_EXEC)

KEPT void own_work(double seconds)
{
	SPIN_FOR(seconds);
}

static void gate_await(void)
{
	for (dprintf(STDOUT_FILENO, "waiting\n"); access("gate", F_OK) != 0;)
		usleep(10000);
}

// Every other one begins like an ELF file.
static int nameless_map(void *address, long number)
{
	int fd = memfd_create("code", MFD_CLOEXEC);
	if (write(fd, number % 2 ? ELFMAG : "code", SELFMAG) < 0 ||
	    mmap(address, PAGE_BYTES, EXECUTABLE, MAP_SHARED, fd, 0) == MAP_FAILED)
		exit(1);
	return fd;
}

static int storm(long count)
{
	char *address = (char *)0x200000000000;
	for (long i = 0; i < count; i++, address += 2 * PAGE_BYTES) {
		close(nameless_map(address, i));
		munmap(address, PAGE_BYTES);
		if (i % 20 == 0)
			usleep(500);
	}
	return 0;
}

static int hoard(long count, char **command)
{
	for (long i = 0; i < count; i++) {
		nameless_map(NULL, i);
		usleep(200);
	}
	if (!fork())
		_exit(execvp(command[0], command));
	return wait(NULL) < 0;
}

static int text_move(struct dl_phdr_info *program, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	for (const ElfW(Phdr) *part = program->dlpi_phdr;
	     part < program->dlpi_phdr + program->dlpi_phnum; part++) {
		if (part->p_type != PT_LOAD || !(part->p_flags & PF_X))
			continue;
		size_t start = (program->dlpi_addr + part->p_vaddr) & -PAGE_BYTES;
		size_t len = (program->dlpi_addr + part->p_vaddr + part->p_memsz - start +
			      PAGE_BYTES - 1) &
			     -PAGE_BYTES;
		void *copy =
			mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(copy, (void *)start, len);
		return mprotect(copy, len, EXECUTABLE) == 0 &&
		       mremap(copy, len, len, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED;
	}
	return 0;
}

static int prefork(long count)
{
	int gate[2];
	if (pipe(gate) != 0)
		return 1;
	for (long i = 0; i < count; i++) {
		if (fork())
			continue;
		close(gate[1]);
		if (read(gate[0], &(char){ 0 }, 1) == 0 && usleep((useconds_t)i * 8000) == 0)
			own_work(0.005);
		_exit(0);
	}
	gate_await();
	close(gate[1]);
	while (wait(NULL) > 0)
		;
	return 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long count = argc > 2 ? strtol(argv[2], NULL, 0) : 0;
	if (strcmp(mode, "storm") == 0)
		return storm(count);
	if (strcmp(mode, "hoard") == 0 && argc > 3)
		return hoard(count, argv + 3);
	if (strcmp(mode, "prefork") == 0)
		return prefork(count);
	if (strcmp(mode, "moved") == 0 && dl_iterate_phdr(text_move, NULL)) {
		gate_await();
		own_work(0.3);
		return 0;
	}
	if (strcmp(mode, "zip") != 0 || argc != 6)
		return 2;
	char *part = mmap(NULL, strtoul(argv[4], NULL, 0), EXECUTABLE, MAP_PRIVATE,
			  open(argv[2], O_RDONLY), strtol(argv[3], NULL, 0));
	if (part == MAP_FAILED)
		return 1;
	for (double until = thread_seconds() + 0.3; thread_seconds() < until;)
		((void (*)(void))(part + strtol(argv[5], NULL, 0)))();
	return 0;
}
