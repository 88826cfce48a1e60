// Keeps rewriting its stack with random pointers into it, so that each sample takes kilobytes.
//   bulky SECONDS
#include <stdint.h>
#include <stdlib.h>

#include "work.h"

#define WORDS 4096

KEPT void scramble(void)
{
	static uint32_t state = 1;
	volatile uintptr_t words[WORDS];
	for (unsigned i = 0; i < 64 * WORDS; i++) {
		state = state * 1664525 + 1013904223;
		words[i % WORDS] = (uintptr_t)&words[(state >> 16) % WORDS];
	}
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	while (thread_seconds() < seconds)
		scramble();
	return 0;
}
