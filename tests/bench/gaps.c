// gaps FILE [thread]: reads the clock for a second, under 16 KiB of stack, in the main thread or in
// another. FILE gets the share of that time in which something else ran. Unlike a program's elapsed
// time, that does not depend on how fast the machine happens to be.
#include <pthread.h>

#include "sonde/base.h"
#include "sonde/clock.h"

#define STACK_BYTES (16 * KIB)
// Longer ones are the hypervisor's.
#define GAP_MIN_NS NS_PER_US
#define GAP_MAX_NS (500 * NS_PER_US)

static void *watch(void *share)
{
	volatile uint8_t stack[STACK_BYTES];
	for (size_t i = 0; i < sizeof(stack); i++)
		stack[i] = (uint8_t)i;
	uint64_t watched_ns = 0;
	uint64_t taken_ns = 0;
	for (uint64_t last_ns = clock_now_ns(); watched_ns < NS_PER_S;) {
		uint64_t gap_ns = clock_now_ns() - last_ns;
		last_ns += gap_ns;
		watched_ns += gap_ns < GAP_MAX_NS ? gap_ns : 0;
		taken_ns += gap_ns >= GAP_MIN_NS && gap_ns < GAP_MAX_NS ? gap_ns : 0;
	}
	*(double *)share = (double)taken_ns / (double)watched_ns;
	return NULL;
}

int main(int argc, char **argv)
{
	double share = 0;
	pthread_t thread;
	if (argc < 3)
		watch(&share);
	else if (pthread_create(&thread, NULL, watch, &share) || pthread_join(thread, NULL))
		return 1;
	FILE *out = argc > 1 ? fopen(argv[1], "w") : NULL;
	if (!out)
		return 1;
	fprintf(out, "%f\n", share);
	return fclose(out) != 0;
}
