// Faults in anonymous pages in one function and a third as many of a file in another, sleeps a
// hundred times, and prints the kernel's account of its faults and switches.
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "work.h"

#define PAGES 3000L
#define BURST 200 // pages between two rests, so that a loaded machine loses no samples

KEPT void touch(volatile char *bytes, long pages)
{
	for (long page = 0; page < pages; page++) {
		bytes[page * getpagesize()] = 1;
		if (page % BURST == 0)
			usleep(2000);
	}
}

KEPT void fill_memory(void)
{
	touch(mmap(NULL, 3 * PAGES * getpagesize(), PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	      3 * PAGES);
	NO_TAIL_CALL();
}

KEPT void fill_file(void)
{
	int fd = memfd_create("ledger", 0);
	if (ftruncate(fd, PAGES * getpagesize()) == 0)
		touch(mmap(NULL, PAGES * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
		      PAGES);
	NO_TAIL_CALL();
}

int main(void)
{
	struct rusage usage;
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	fill_memory();
	fill_file();
	for (int i = 0; i < 40; i++)
		usleep(2000);
	getrusage(RUSAGE_SELF, &usage);
	printf("%ld faults %ld switches\n", usage.ru_minflt + usage.ru_majflt,
	       usage.ru_nvcsw + usage.ru_nivcsw);
	return 0;
}
