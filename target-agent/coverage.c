#include "target-agent/coverage.h"

#include "target-agent/procfs.h"
#include "target-agent/shortage.h"

// Threads that begin while the others get their events may inherit none, so the list is reread.
#define ATTACH_PASSES 4
#define STRAY_SIGHTINGS 2

// An attached process is sampled on the CPUs that it may use, which it can change.
static void whole_widen(struct coverage *coverage)
{
	struct u32_vec tids = { 0 };
	if (coverage->subject->kind != SUBJECT(ATTACHED) || coverage->reach != REACH(CPUS) ||
	    cpus_count(&coverage->whole) >= coverage->events->samplers.len)
		return;
	family_threads(coverage->sideband->family, &tids);
	VEC_EACH(tid, &tids)
		cpus_add_allowed(&coverage->whole, (pid_t)*tid);
	VEC_FREE(&tids);
}

static size_t sources_needed(const struct coverage *coverage, size_t threads, size_t timers)
{
	return threads * (1 + timers) * coverage->events->samplers.len;
}

// Events for each thread disturb no other process, so they come first. Gives the threads to count
// on.
static size_t attach_choose(struct coverage *coverage, size_t budget)
{
	struct u32_vec tids = { 0 };
	family_search(coverage->sideband->family, coverage->subject->pid);
	family_threads(coverage->sideband->family, &tids);
	size_t threads = tids.len + tids.len / 8 + 1;
	VEC_FREE(&tids);
	if (sources_needed(coverage, threads, 1) <= budget)
		return threads;
	coverage->reach = coverage->events->plan->cpu_wide ? REACH(CPUS) : REACH(BUSIEST);
	return coverage->reach == REACH(CPUS) ? 1 : coverage->events->samplers.len;
}

void coverage_init(struct coverage *coverage, const struct subject *subject, struct events *events,
		   struct sideband *sideband, size_t budget)
{
	*coverage = (struct coverage){ subject, events, sideband, .known = cpus_present() };
	size_t threads = 1;
	if (subject->kind == SUBJECT(SYSTEM)) {
		coverage->reach = REACH(CPUS);
		coverage->whole = coverage->known;
	} else if (subject->kind == SUBJECT(ATTACHED)) {
		threads = attach_choose(coverage, budget);
		// With nothing to sample, it does not matter which threads are the busiest.
		coverage->is_empty =
			coverage->reach == REACH(BUSIEST) && events->plan->sampler == SAMPLER(NONE);
		coverage->reach = coverage->is_empty ? REACH(TASKS) : coverage->reach;
		whole_widen(coverage);
	} else if (events->plan->cpu_wide && subject->with_children) {
		// An inherited event gives each child a fresh interval, and so misses short ones.
		coverage->reach = REACH(CPUS);
		cpus_add_allowed(&coverage->whole, (pid_t)subject->pid);
	}
	// A thread with no timer is worse than one with a single timer.
	if (events->plan->sampler != SAMPLER(NONE))
		events->timers =
			sources_needed(coverage, threads, TIMERS_MAX) <= budget ? TIMERS_MAX : 1;
	busiest_init(&coverage->busiest, events, sideband, budget);
}

void coverage_deinit(struct coverage *coverage)
{
	busiest_deinit(&coverage->busiest);
}

static int pair_add(struct events *events, pid_t tid, uint32_t cpu, unsigned flags)
{
	int reason = events_add(events, tid, cpu, flags | SOURCE_SIDEBAND);
	return reason ? reason : events_add(events, tid, cpu, flags);
}

// On the CPUs that are not sampled whole, where the thread may yet move.
static int thread_add(struct coverage *coverage, pid_t tid, unsigned flags)
{
	int reason = 0;
	VEC_EACH(ring, &coverage->events->samplers)
		if (!reason && !cpus_has(&coverage->whole, ring->cpu))
			reason = pair_add(coverage->events, tid, ring->cpu,
					  flags | SOURCE_INHERITED);
	return reason;
}

static struct err *threads_attach(struct coverage *coverage, struct protected_time *refused)
{
	SCOPED(map_deinit) struct map seen = { 0 };
	struct u32_vec tids = { 0 };
	size_t missed = 0;
	int missed_for = 0;
	for (size_t pass = 0, before = SIZE_MAX; pass < ATTACH_PASSES && seen.len != before;
	     pass++) {
		before = seen.len;
		tids.len = 0;
		family_threads(coverage->sideband->family, &tids);
		VEC_EACH(tid, &tids) {
			int reason = map_claim(&seen, *tid, 0)->value++
					     ? 0
					     : thread_add(coverage, (pid_t)*tid, 0);
			if (reason == EACCES || reason == EPERM)
				protected_time_add(refused, *tid);
			if (reason && reason != ESRCH) {
				missed++;
				missed_for = reason;
			}
		}
	}
	VEC_FREE(&tids);
	if (!coverage->events->sources.len)
		return subject_refusal(coverage->subject, missed ? missed_for : ESRCH);
	if (missed)
		outbox_warn(coverage->sideband->files->outbox,
			    "%zu of the %zu threads of the process and its children cannot be "
			    "sampled (%s); %s",
			    missed, seen.len, strerror(missed_for),
			    missed_for == EMFILE ? "raise 'ulimit -Hn' on the target"
						 : shortage_privilege_remedy());
	return NULL;
}

// The process's own threads decide, not its children's. The main thread may have exited.
static struct err *permission_check(const struct coverage *coverage)
{
	struct perf_event_attr attr = perf_sideband_attr(coverage->events->plan);
	struct u32_vec tids = { 0 };
	int reason = ESRCH;
	procfs_threads(coverage->subject->pid, &tids);
	for (size_t i = 0; i < tids.len && reason == ESRCH; i++) {
		SCOPED_FD int fd = perf_open(&attr, (pid_t)tids.at[i], -1);
		reason = fd < 0 ? errno : 0;
	}
	VEC_FREE(&tids);
	return reason ? subject_refusal(coverage->subject, reason) : NULL;
}

struct err *coverage_open(struct coverage *coverage, struct protected_time *refused)
{
	const struct subject *subject = coverage->subject;
	struct cpu_mask online = cpus_online();
	if (subject->kind == SUBJECT(ATTACHED))
		TRY(permission_check(coverage));
	CPUS_EACH(cpu, &coverage->whole) {
		int reason =
			cpus_has(&online, cpu) ? pair_add(coverage->events, EVERY_TASK, cpu, 0) : 0;
		if (reason && reason != ENODEV)
			return shortage_of_events(reason, "sample whole CPUs");
	}
	if (subject->kind == SUBJECT(LAUNCHED)) {
		int reason = thread_add(coverage, (pid_t)subject->pid, SOURCE_AT_EXEC);
		return reason ? shortage_of_events(reason, "open a sampling event") : NULL;
	}
	if (coverage->reach == REACH(TASKS) && !coverage->is_empty)
		return threads_attach(coverage, refused);
	if (coverage->reach == REACH(BUSIEST))
		return busiest_open(&coverage->busiest);
	family_search(coverage->sideband->family, subject->pid);
	return NULL;
}

size_t coverage_descriptors(const struct coverage *coverage)
{
	return coverage->reach == REACH(BUSIEST) ? coverage->busiest.budget
						 : coverage->events->sources.len;
}

static void cpus_tend(struct coverage *coverage)
{
	struct cpu_mask online = cpus_online();
	CPUS_EACH(cpu, &online) {
		if (!cpus_has(&coverage->known, cpu)) {
			outbox_warn(coverage->sideband->files->outbox,
				    "CPU %u was added to the machine during the run, and is not "
				    "sampled; collect again",
				    cpu);
			cpus_add(&coverage->known, cpu);
		}
		if (!cpus_has(&coverage->whole, cpu) ||
		    events_cpu_is_watched(coverage->events, cpu))
			continue;
		events_remove(coverage->events, EVERY_TASK, cpu);
		coverage->cpus_rejoined += !pair_add(coverage->events, EVERY_TASK, cpu, 0);
		sideband_doubt(coverage->sideband);
	}
}

static bool process_strays(const struct subject *subject, uint32_t pid)
{
	struct u32_vec tids = { 0 };
	bool strays = false;
	procfs_threads(pid, &tids);
	for (size_t i = 0; i < tids.len && !strays; i++) {
		struct cpu_mask allowed = subject->cpus;
		struct process_stat stat;
		cpus_add_allowed(&allowed, (pid_t)tids.at[i]);
		// A runtime's helper threads are often unbound, and asleep.
		strays = cpus_count(&allowed) > cpus_count(&subject->cpus) &&
			 procfs_thread_stat(pid, tids.at[i], &stat) && stat.state == 'R' &&
			 !cpus_has(&subject->cpus, stat.cpu % CPUS_MAX);
	}
	VEC_FREE(&tids);
	return strays;
}

// hwloc visits each CPU for a moment, so one sighting is none.
static void strays_tend(struct coverage *coverage)
{
	const struct subject *subject = coverage->subject;
	struct u32_vec pids = { 0 };
	bool seen = false;
	if (!subject->confined || coverage->stray_sightings >= STRAY_SIGHTINGS ||
	    cpus_count(&subject->cpus) >= cpus_count(&coverage->known))
		return;
	family_list(coverage->sideband->family, &pids);
	for (size_t i = 0; i < pids.len && !seen; i++)
		seen = process_strays(subject, pids.at[i]);
	VEC_FREE(&pids);
	if (seen && ++coverage->stray_sightings == STRAY_SIGHTINGS)
		outbox_warn(
			coverage->sideband->files->outbox,
			"the program left the CPUs that its launcher bound it to, and is not "
			"sampled on others; let the launcher bind it, or put taskset or numactl "
			"before sonde");
}

void coverage_tend(struct coverage *coverage)
{
	const struct subject *subject = coverage->subject;
	struct family *family = coverage->sideband->family;
	whole_widen(coverage);
	cpus_tend(coverage);
	strays_tend(coverage);
	family_prune(family);
	if (coverage->reach == REACH(BUSIEST)) {
		busiest_tend(&coverage->busiest);
		return;
	}
	uint64_t doubts = __atomic_load_n(&coverage->sideband->doubts, __ATOMIC_RELAXED);
	// A launched program's orphans become the agent's children.
	if (doubts != coverage->doubts_seen)
		family_search(family, subject->kind == SUBJECT(LAUNCHED) ? (uint32_t)getpid()
									 : subject->pid);
	coverage->doubts_seen = doubts;
}
