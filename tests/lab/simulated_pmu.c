// A PMU that exists only in the tests. Each of its events is one of the kernel's clocks, whose
// readings and samples are rescaled. $SONDE_SIMULATED_PMU describes it, in lines:
//   pmu TYPE COUNTERS HELD CPU   HELD counters are the watchdog's; CPU is -1 for all. The first
//                                PMU has the generic events.
//   event TYPE CONFIG PER_NS     An event that is not listed counts nothing. TYPE is the PMU's,
//   fixed TYPE CONFIG PER_NS     or 0 or 3 for a generic event. A fixed one needs no counter.
//   access SOURCE LATENCY        What every sampled data access reports.
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/perf_record.h"

#define PRECISE_MAX 1
#define PERIOD_MIN_NS (100 * NS_PER_US)
#define PERIOD_NEVER_NS (UINT64_C(1) << 60)

// Declares the function that the linker puts in a call's place, and the one that it replaces.
#define WRAP(type, name, ...) \
	type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
	type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
	type wrap_##name(__VA_ARGS__)

struct pmu {
	uint32_t type;
	int counters, held, cpu;
};

struct kind {
	uint32_t type;
	uint64_t config;
	double per_ns;
	bool fixed;
};

struct event {
	int fd, leader, cpu;
	pid_t pid;
	uint64_t id;
	const struct pmu *pmu;
	struct kind kind;
	struct perf_event_attr attr;
	double credit; // of samples, which come only for its share of the time
};

static struct {
	pthread_mutex_t lock;
	VEC(struct pmu) pmus;
	VEC(struct kind) kinds;
	VEC(struct event) events;
	uint64_t source, latency;
} machine = { PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };

__attribute__((constructor)) static void machine_load(void)
{
	const char *description = getenv("SONDE_SIMULATED_PMU");
	SCOPED_FREE char *text = str_dup(description ? description : "");
	for (char *rest = text; rest;) {
		char *line = strsep(&rest, "\n");
		const char *word = strsep(&line, " ");
		if (!line)
			continue;
		uint64_t first = strtoull(line, &line, 0);
		uint64_t second = strtoull(line, &line, 0);
		double third = strtod(line, &line);
		if (str_eq(word, "pmu")) {
			VEC_PUSH(&machine.pmus, { (uint32_t)first, (int)second, (int)third,
						  (int)strtol(line, NULL, 0) });
		} else if (str_eq(word, "access")) {
			machine.source = first;
			machine.latency = second;
		} else {
			VEC_PUSH(&machine.kinds,
				 { (uint32_t)first, second, third, str_eq(word, "fixed") });
		}
	}
}

static const struct pmu *pmu_of(const struct perf_event_attr *attr)
{
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	uint32_t type = generic ? (uint32_t)(attr->config >> 32) : attr->type;
	for (size_t i = 0; i < machine.pmus.len; i++)
		if (machine.pmus.at[i].type == type || !type)
			return &machine.pmus.at[i];
	return NULL;
}

static struct event *event_of(int fd)
{
	for (size_t i = 0; fd >= 0 && i < machine.events.len; i++)
		if (machine.events.at[i].fd == fd)
			return &machine.events.at[i];
	return NULL;
}

static int counters_of(int leader)
{
	int counters = 0;
	VEC_EACH(event, &machine.events)
		counters += event->leader == leader && !event->kind.fixed;
	return counters;
}

// Groups that want more counters than there are take turns. One that cannot fit never runs.
static double share_of(const struct event *own)
{
	int available = own->pmu->counters - own->pmu->held;
	int wanted = 0;
	VEC_EACH(event, &machine.events) {
		bool leads = event->fd == event->leader && event->pmu == own->pmu;
		bool same_cpu = event->cpu == own->cpu || (own->cpu < 0 && event->cpu <= 0) ||
				event->cpu < 0;
		if (leads && same_cpu &&
		    (event->pid == own->pid || event->pid < 0 || own->pid < 0) &&
		    counters_of(event->fd) <= available)
			wanted += counters_of(event->fd);
	}
	if (counters_of(own->leader) > available)
		return 0;
	return wanted > available ? (double)available / wanted : 1;
}

static int refusal_of(const struct event *event, bool is_listed)
{
	const struct perf_event_attr *attr = &event->attr;
	const struct event *leader = event_of(event->leader);
	if (!event->pmu || (!is_listed && attr->type < PERF_TYPE_RAW) ||
	    (event->pmu->cpu >= 0 && event->cpu >= 0 && event->cpu != event->pmu->cpu))
		return ENOENT;
	if (attr->precise_ip > PRECISE_MAX)
		return EOPNOTSUPP;
	if (leader && (leader->pmu != event->pmu ||
		       counters_of(leader->fd) + !event->kind.fixed > event->pmu->counters))
		return EINVAL;
	return 0;
}

static struct perf_event_attr clock_for(const struct event *event)
{
	struct perf_event_attr attr = event->attr;
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = event->pid < 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK;
	attr.config1 = attr.config2 = attr.precise_ip = 0;
	if (!attr.sample_period)
		return attr;
	double period_ns = attr.freq ? 1e9 / (double)attr.sample_freq
				     : (double)attr.sample_period / event->kind.per_ns;
	attr.sample_period =
		event->kind.per_ns > 0 ? MAX((uint64_t)period_ns, PERIOD_MIN_NS) : PERIOD_NEVER_NS;
	attr.freq = 0;
	return attr;
}

// The agent's calls have no more arguments than these, and all travel in registers.
#define SYSCALL_PARAMETERS \
	long number, void *first, long second, long third, long fourth, long fifth
long real_syscall(SYSCALL_PARAMETERS) __asm__("__real_syscall");

static long event_open(struct event event)
{
	bool is_listed = false;
	event.pmu = pmu_of(&event.attr);
	VEC_EACH(kind, &machine.kinds) {
		if (kind->type == event.attr.type && kind->config == event.attr.config) {
			event.kind = *kind;
			is_listed = true;
		}
	}
	if ((errno = refusal_of(&event, is_listed)))
		return -1;
	struct perf_event_attr attr = clock_for(&event);
	event.cpu = event.pmu->cpu >= 0 ? event.pmu->cpu : event.cpu;
	event.fd = (int)real_syscall(SYS_perf_event_open, &attr, event.pid, event.cpu, event.leader,
				     0);
	event.leader = event.leader < 0 ? event.fd : event.leader;
	if (event.fd >= 0 && !ioctl(event.fd, PERF_EVENT_IOC_ID, &event.id))
		VEC_PUSH(&machine.events, event);
	return event.fd;
}

WRAP(long, syscall, SYSCALL_PARAMETERS)
{
	const struct perf_event_attr *attr = first;
	if (number != SYS_perf_event_open || attr->type == PERF_TYPE_SOFTWARE ||
	    attr->type == PERF_TYPE_TRACEPOINT)
		return real_syscall(number, first, second, third, fourth, fifth);
	pthread_mutex_lock(&machine.lock);
	long fd = event_open((struct event){
		.leader = (int)fourth, .cpu = (int)third, .pid = (pid_t)second, .attr = *attr });
	pthread_mutex_unlock(&machine.lock);
	return fd;
}

WRAP(int, close, int fd)
{
	pthread_mutex_lock(&machine.lock);
	struct event *event = event_of(fd);
	if (event)
		*event = machine.events.at[--machine.events.len];
	pthread_mutex_unlock(&machine.lock);
	return real_close(fd);
}

static struct event *event_with_id(uint64_t id)
{
	VEC_EACH(event, &machine.events)
		if (event->id == id)
			return event;
	return NULL;
}

static uint64_t scaled(uint64_t ns, double factor)
{
	return (uint64_t)((double)ns * factor);
}

WRAP(ssize_t, read, int fd, void *out, size_t len)
{
	ssize_t got = real_read(fd, out, len);
	uint64_t *words = out;
	pthread_mutex_lock(&machine.lock);
	const struct event *event = got > 0 ? event_of(fd) : NULL;
	if (event && event->attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING) {
		double share = share_of(event);
		words[2] = scaled(words[2], share);
		words[0] = scaled(words[0], event->kind.per_ns * share);
	}
	pthread_mutex_unlock(&machine.lock);
	return got;
}

// False for a sample that came while the event did not have its counter.
static bool sample_rescale(struct event *event, struct perf_sample *sample)
{
	double share = share_of(event);
	sample->period = scaled(sample->period, event->kind.per_ns);
	if (event->attr.sample_type & PERF_SAMPLE_DATA_SRC) {
		sample->source = machine.source;
		sample->latency = machine.latency;
	}
	event->credit += share;
	if (event->credit < 1)
		return false;
	event->credit--;
	return true;
}

// A ring is shared memory, so its records pass no system call.
WRAP(bool, perf_sample_parse, struct cursor record, const Pb__Plan *plan, uint64_t fields,
     struct perf_sample *sample)
{
	if (!real_perf_sample_parse(record, plan, fields, sample))
		return false;
	pthread_mutex_lock(&machine.lock);
	struct event *event = event_with_id(sample->event_id);
	bool kept = !event || sample_rescale(event, sample);
	pthread_mutex_unlock(&machine.lock);
	return kept;
}
