// Programs and libraries that move while they run.
//   mover dlopen LIBRARY...     works in each in turn, at the same address
//   mover unlink LIBRARY        deletes itself and the library, then works in it
//   mover replace LIBRARY NEW   renames another file over the library, then works in it
//   mover memfd PROGRAM ARG     runs the program from memory
//   mover remap                 copies its own text to anonymous memory, then works
//   mover orphan                works in a thread, after the main one has exited
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "work.h"

#ifndef SECONDS
#define SECONDS 0.4
#endif
#define PAGE_BYTES 4096

static int work_in(void *library)
{
	void (*work)(double) = library ? (void (*)(double))dlsym(library, "library_work") : NULL;
	if (!work)
		return 1;
	printf("%p\n", (void *)work);
	work(SECONDS);
	return dlclose(library);
}

// On a page of its own, so that the page can be replaced while main runs.
KEPT __attribute__((aligned(PAGE_BYTES), section("moved"))) void *own_work(void *unused)
{
	SPIN_FOR(SECONDS);
	return unused;
}

static int remap(void)
{
	static char copy[PAGE_BYTES];
	void *page = (void *)own_work;
	memcpy(copy, page, PAGE_BYTES);
	if (mmap(page, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) != page)
		return 1;
	memcpy(page, copy, PAGE_BYTES);
	return mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC) || own_work(NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;
	int failures = 0;
	if (strcmp(mode, "remap") == 0)
		return remap();
	if (strcmp(mode, "orphan") == 0 && pthread_create(&thread, NULL, own_work, NULL) == 0)
		pthread_exit(NULL);
	if (argc < 3)
		return 2;
	if (strcmp(mode, "memfd") == 0) {
		int image = memfd_create("image", MFD_CLOEXEC);
		return sendfile(image, open(argv[2], O_RDONLY), NULL, INT32_MAX) < 0 ||
		       fexecve(image, argv + 2, environ);
	}
	if (strcmp(mode, "dlopen") == 0) {
		for (int i = 2; i < argc; i++)
			failures += work_in(dlopen(argv[i], RTLD_NOW));
		return failures;
	}
	void *library = dlopen(argv[2], RTLD_NOW);
	return (argc > 3 ? rename(argv[3], argv[2]) : unlink(argv[0]) || unlink(argv[2])) ||
	       work_in(library);
}
