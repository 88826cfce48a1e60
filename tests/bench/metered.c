// metered FILE COPIES COMMAND...: runs under a profiler, and asks the kernel what both cost.
// FILE gets the command's elapsed and CPU seconds, the CPU seconds of the profiler (this program's
// parent) since it started, its peak memory in bytes with its rings, and the CPU seconds that it
// had used before the command began.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "sonde/base.h"
#include "sonde/clock.h"

static double cpu_seconds(pid_t pid)
{
	clockid_t clock;
	struct timespec used = { 0 };
	if (clock_getcpuclockid(pid, &clock) == 0)
		clock_gettime(clock, &used);
	return ns_to_s(timespec_ns(used));
}

static FILE *proc_open(pid_t pid, const char *name)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	FILE *file = fopen(path, "r");
	if (!file)
		exit(1);
	return file;
}

// Some kernels leave rings out of the resident size.
static unsigned long memory_kib(pid_t pid)
{
	char line[512];
	unsigned long kib = 0;
	bool in_ring = false;
	FILE *file = proc_open(pid, "status");
	while (fgets(line, sizeof(line), file))
		kib += str_starts(line, "VmHWM:") ? strtoul(line + 6, NULL, 10) : 0;
	fclose(file);
	file = proc_open(pid, "smaps");
	while (fgets(line, sizeof(line), file)) {
		in_ring |= strstr(line, "[perf_event]") != NULL;
		kib += in_ring && str_starts(line, "Size:") ? strtoul(line + 5, NULL, 10) : 0;
		kib -= in_ring && str_starts(line, "Rss:") ? strtoul(line + 4, NULL, 10) : 0;
		in_ring &= !str_starts(line, "Rss:");
	}
	fclose(file);
	return kib;
}

int main(int argc, char **argv)
{
	uint64_t start_ns = clock_now_ns();
	double setup = cpu_seconds(getppid());
	if (argc < 4)
		return 2;
	for (long copies = strtol(argv[2], NULL, 10); copies > 0; copies--) {
		if (fork() == 0) {
			dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
			execvp(argv[3], argv + 3);
			_exit(127);
		}
	}
	for (int status; wait(&status) > 0;)
		if (status)
			return 1;
	struct rusage used;
	getrusage(RUSAGE_CHILDREN, &used);
	double elapsed = ns_to_s(clock_now_ns() - start_ns);
	double profiler = cpu_seconds(getppid());
	FILE *out = fopen(argv[1], "w");
	if (!out)
		return 1;
	fprintf(out, "%f %f %f %lu %f\n", elapsed,
		ns_to_s(timeval_ns(used.ru_utime) + timeval_ns(used.ru_stime)), profiler,
		memory_kib(getppid()) * 1024, setup);
	return fclose(out) != 0;
}
