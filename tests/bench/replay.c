// replay SAMPLES COMMAND...: records that many samples of a command as the kernel writes them,
// stops it, and prints how many a second one worker takes from a ring to the outbox.
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "sonde/clock.h"
#include "target-agent/lane.h"

#define RING_BYTES (8 * MIB)
#define SAMPLES_A_CHUNK 2000 // of eight CPUs at 1 kHz

void mem_exhausted(void)
{
	abort();
}

// x86-64's registers.
static const Pb__Plan plan = { .event_type = PERF_TYPE_SOFTWARE,
			       .event_config = PERF_COUNT_SW_CPU_CLOCK,
			       .period_ns = NS_PER_MS,
			       .call_chain = true,
			       .stack_bytes = STACK_COPY_MAX_BYTES,
			       .register_mask = 0xff01ff,
			       .sp_register = 7,
			       .pc_register = 8,
			       .ring_bytes = RING_BYTES,
			       .segment_ms = 4000 };

// On one CPU, so that one inherited event sees it all.
static pid_t start(char **command, int cpu)
{
	pid_t pid = fork();
	if (pid) {
		waitpid(pid, NULL, WUNTRACED);
		return pid;
	}
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
	setpgid(0, 0);
	close(STDOUT_FILENO);
	open("/dev/null", O_WRONLY);
	raise(SIGSTOP);
	execvp(*command, command);
	_exit(127);
}

static bool record(pid_t pid, int cpu, size_t samples, struct buf *records)
{
	SCOPED_BUF struct buf scratch = { 0 };
	struct perf_event_attr attr = perf_sampler_attr(&plan);
	attr.inherit = attr.enable_on_exec = 1;
	struct ring ring = { .fd = perf_open(&attr, pid, cpu) };
	if (ring.fd < 0 || !ring_map(&ring, RING_BYTES))
		return false;
	kill(pid, SIGCONT);
	while (samples && !waitpid(pid, NULL, WNOHANG)) {
		poll(&(struct pollfd){ ring.fd, POLLIN, 0 }, 1, 10);
		for (ring_refresh(&ring); samples && ring.tail != ring.head;
		     ring_advance(&ring), samples--) {
			struct cursor bytes = ring_record(&ring, &scratch);
			buf_put(records, bytes.at, bytes.left);
		}
	}
	kill(-pid, SIGSTOP); // the worker asks /proc about it
	ring_close(&ring);
	return !samples;
}

static uint64_t replay(struct lane *lane, struct cursor records)
{
	struct ring reader = { 0 };
	uint64_t spent_ns = 0;
	ring_make(&reader, RING_BYTES);
	struct ring writer = reader;
	for (size_t taken = 0; records.left;) {
		const struct perf_event_header *next;
		while (records.left && (next = (const void *)records.at) &&
		       ring_put(&writer, next, next->size, SIZE_MAX))
			cursor_take(&records, next->size);
		uint64_t start_ns = thread_cpu_ns();
		lane->round++;
		for (ring_refresh(&reader); reader.tail != reader.head;) {
			lane_take(lane, &reader);
			if (++taken % SAMPLES_A_CHUNK == 0)
				lane_flush(lane);
		}
		if (!records.left)
			lane_flush(lane);
		spent_ns += thread_cpu_ns() - start_ns;
	}
	return spent_ns;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	struct buf records = { 0 };
	struct outbox outbox;
	struct files files;
	struct family family;
	struct jit_files jit;
	struct sideband sideband;
	struct events events = { .plan = &plan };
	struct lane lane;
	int cpu = sched_getcpu();
	pid_t pid = start(argv + 2, cpu);
	bool recorded = record(pid, cpu, strtoul(argv[1], NULL, 10), &records);

	outbox_init(&outbox, 256 * MIB, 0);
	files_init(&files, &outbox, 256);
	family_init(&family, 0, true, false);
	jit_files_init(&jit, &files);
	sideband_init(&sideband, &events.sidebands, &files, &jit, &family, 1);
	struct worker_context context = { &plan, &events, &(struct groups){ 0 }, &sideband,
					  &outbox };
	lane_init(&lane, &context, 0);
	uint64_t spent_ns = replay(&lane, cursor_over(records.at, records.len));
	kill(-pid, SIGKILL);
	printf("%f\n", (double)context.samples / ns_to_s(spent_ns));
	buf_deinit(&records);
	return !recorded;
}
