// wait_cycle THREADS GENERATIONS ROUNDS STEP...: each thread goes through the steps in every round,
// and is then replaced by the next generation. A step is a letter and a number of microseconds:
//   a, b  in_a or in_b waits for a futex of its own
//   x, y  in_either waits for one of two
//   n     in_sleep sleeps
//   p     in_pipe polls an empty pipe
//   c     in_condition waits for a condition variable
//   m     in_mutex takes a mutex that all threads share, and the thread then computes
//   r     the thread computes
// With 0 threads, the main thread does it. The program's clock would also run in the kernel and
// while it is preempted, so it reads its own switches. It prints the seconds and the number of
// each function's waits and each futex's, and of its preemptions.
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

#define PAGE_BYTES 4096
#define RING_BYTES 16384
#define THREADS_MAX 256

static const char letters[] = "abxynpcmr";
static int futexes[4], empty_pipe[2], rounds;
static pthread_mutex_t shared = PTHREAD_MUTEX_INITIALIZER;
static char **steps;
static struct total {
	_Atomic uint64_t ns, count;
} totals[sizeof(letters)], preempted;

static uint64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#define SPAN(ns) (&(struct timespec){ (time_t)((ns) / 1000000000), (long)((ns) % 1000000000) })
#define FUTEX_WAITER(name) \
	KEPT static void name(int *futex, uint64_t ns) \
	{ \
		syscall(SYS_futex, futex, FUTEX_WAIT_PRIVATE, 0, SPAN(ns)); \
		NO_TAIL_CALL(); \
	}

FUTEX_WAITER(in_a)
FUTEX_WAITER(in_b)
FUTEX_WAITER(in_either)

KEPT static void in_sleep(uint64_t ns)
{
	nanosleep(SPAN(ns), NULL);
}

KEPT static void in_pipe(uint64_t ns)
{
	ppoll(&(struct pollfd){ empty_pipe[0], POLLIN, 0 }, 1, SPAN(ns), NULL);
}

KEPT static void in_condition(uint64_t ns)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	uint64_t until_ns = now_ns() + ns;
	pthread_mutex_lock(&mutex);
	pthread_cond_clockwait(&never, &mutex, CLOCK_MONOTONIC, SPAN(until_ns));
}

KEPT static void in_mutex(void)
{
	pthread_mutex_lock(&shared);
	NO_TAIL_CALL();
}

KEPT static void compute(uint64_t ns)
{
	for (uint64_t until_ns = now_ns() + ns; now_ns() < until_ns;)
		continue;
}

static void step_take(char letter, uint64_t ns)
{
	if (letter == 'a')
		in_a(&futexes[0], ns);
	else if (letter == 'b')
		in_b(&futexes[1], ns);
	else if (letter == 'x' || letter == 'y')
		in_either(&futexes[2 + letter - 'x'], ns);
	else if (letter == 'n')
		in_sleep(ns);
	else if (letter == 'p')
		in_pipe(ns);
	else if (letter == 'c')
		in_condition(ns);
	else if (letter == 'm')
		in_mutex();
	if (letter == 'm' || letter == 'r')
		compute(ns);
	if (letter == 'm')
		pthread_mutex_unlock(&shared);
}

static struct perf_event_mmap_page *switches_open(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1,
					.context_switch = 1,
					.sample_id_all = 1,
					.sample_type = PERF_SAMPLE_TIME };
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	void *ring = mmap(NULL, PAGE_BYTES + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED) {
		perror("wait_cycle");
		exit(1);
	}
	close(fd);
	return ring;
}

// The thread runs, so its records come in pairs: off the CPU, and on again.
static void switches_count(struct perf_event_mmap_page *ring, struct total *waits)
{
	struct pair {
		struct perf_event_header out;
		uint64_t out_ns;
		struct perf_event_header in;
		uint64_t in_ns;
	};
	for (; ring->data_tail < __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	     ring->data_tail += sizeof(struct pair)) {
		const struct pair *pair =
			(void *)((char *)ring + PAGE_BYTES + ring->data_tail % RING_BYTES);
		struct total *total =
			pair->out.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? &preempted : waits;
		total->ns += pair->in_ns - pair->out_ns;
		total->count++;
	}
}

static void *cycle(void *unused)
{
	struct perf_event_mmap_page *ring = switches_open();
	ring->data_tail = ring->data_head;
	for (int round = 0; round < rounds; round++) {
		for (char **step = steps; *step; step++) {
			step_take(**step, 1000 * strtoull(*step + 1, NULL, 10));
			switches_count(ring, &totals[strchr(letters, **step) - letters]);
		}
	}
	munmap(ring, PAGE_BYTES + RING_BYTES);
	return unused;
}

static void total_print(const char *name, uint64_t ns, uint64_t count)
{
	printf("%s %f %lu\n", name, (double)ns / 1e9, (unsigned long)count);
}

int main(int argc, char **argv)
{
	static const char *const functions[] = {
		"in_a", "in_b", NULL, NULL, "in_sleep", "in_pipe", "in_condition", "in_mutex"
	};
	pthread_t threads[THREADS_MAX];
	if (argc < 5 || pipe(empty_pipe) != 0)
		return 2;
	long count = strtol(argv[1], NULL, 10) % THREADS_MAX;
	rounds = (int)strtol(argv[3], NULL, 10);
	steps = argv + 4;
	prctl(PR_SET_TIMERSLACK, 1);
	if (!count)
		cycle(NULL);
	for (long generations = strtol(argv[2], NULL, 10); generations--;) {
		for (long i = 0; i < count; i++)
			pthread_create(&threads[i], NULL, cycle, NULL);
		for (long i = 0; i < count; i++)
			pthread_join(threads[i], NULL);
	}
	for (int i = 0; i < 8; i++) {
		char lock[32];
		snprintf(lock, sizeof(lock), "%p", i < 4 ? (void *)&futexes[i] : (void *)&shared);
		if (functions[i])
			total_print(functions[i], totals[i].ns, totals[i].count);
		if (i < 4 || letters[i] == 'm')
			total_print(lock, totals[i].ns, totals[i].count);
	}
	total_print("in_either", totals[2].ns + totals[3].ns, totals[2].count + totals[3].count);
	total_print("preempted", preempted.ns, preempted.count);
	return 0;
}
