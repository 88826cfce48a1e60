#include "target-agent/sampler.h"

#include <sys/eventfd.h>

#include "proto/message.h"
#include "target-agent/shortage.h"

// For the link, the pipes, the spools and whatever is read from /proc.
#define SPARE_DESCRIPTORS 48
// Beyond this, opening and stopping them all would take too long.
#define SOURCES_MAX 16384
#define GROUP_DESCRIPTORS_MAX 65536
#define RING_BUFFER_DEFAULT_BYTES (64 * MIB)

static struct err *plan_check(const Pb__Plan *plan)
{
	bool has_registers = plan->sp_register < REGS_MAX && plan->pc_register < REGS_MAX &&
			     plan->register_mask >> plan->sp_register &
				     plan->register_mask >> plan->pc_register & 1;
	if (!has_registers || !plan->cpus_per_worker || !plan->period_ns ||
	    plan->stack_bytes > STACK_COPY_MAX_BYTES ||
	    (plan->chain_only && __builtin_popcountll(plan->register_mask) != 2))
		return err_new(ERR_FAILED, "this agent cannot carry out the plan; use the agent "
					   "that came with this sonde");
	return NULL;
}

static enum feed feed_choose(const Pb__Plan *plan)
{
	if (plan->sampler == SAMPLER(PTRACE))
		return FEED_TRACER;
	return plan->sampler == SAMPLER(NONE) && !plan->n_groups && !plan->waits ? FEED_NONE
										 : FEED_EVENTS;
}

// Events outrank held files, which can mostly be opened again by name.
static struct err *sources_open(struct sampler *sampler, const struct sampler_setup *setup)
{
	struct events *events = &sampler->events;
	size_t spare =
		(size_t)less(setup->descriptor_limit,
			     SPARE_DESCRIPTORS + events->samplers.len + events->sidebands.len +
				     events->extras.len + events->switches.len);
	size_t budget = spare - spare / 16;
	bool shared = sampler->plan.n_groups || sampler->plan.waits;
	coverage_init(&sampler->coverage, setup->subject, events, &sampler->sideband,
		      MIN(shared ? budget / 2 : budget, SOURCES_MAX));
	dither_choose_periods(sampler->plan.period_ns, (unsigned)clock_now_ns(),
			      events->periods_ns);
	if (events->timers == 1)
		sampler->plan.period_ns = events->periods_ns[0];
	sampler->protected_time.samples_cpus = sampler->coverage.reach == REACH(CPUS);
	// Events that wait for an exec must know now whether it enables them.
	events->sampling = setup->subject->kind == SUBJECT(LAUNCHED) && !setup->request->paused;
	TRY(coverage_open(&sampler->coverage, &sampler->protected_time));
	size_t taken = coverage_descriptors(&sampler->coverage);
	TRY(groups_open(&sampler->groups, events, setup->subject, &sampler->family,
			(size_t)MIN(less(budget, taken), GROUP_DESCRIPTORS_MAX)));
	setup->files->budget =
		(size_t)MIN(setup->files->budget, less(spare, taken + sampler->groups.descriptors));
	sampler->context.may_double = setup->subject->kind == SUBJECT(ATTACHED) &&
				      sampler->coverage.reach == REACH(TASKS);
	if (sampler->context.may_double)
		events_note_ids(events);
	return NULL;
}

static struct sampler *sampler_assemble(const struct sampler_setup *setup)
{
	const Pb__Start *request = setup->request;
	const struct subject *subject = setup->subject;
	struct sampler *sampler = MEM_NEW(struct sampler);
	sampler->plan = *request->plan;
	sampler->plan.base.n_unknown_fields = 0; // they belong to the caller's message
	pthread_mutex_init(&sampler->events.lock, NULL);
	sampler->feed = feed_choose(request->plan);
	sampler->injection = setup->injection;
	family_init(&sampler->family, subject->pid, subject->with_children,
		    subject->kind == SUBJECT(LAUNCHED) && sampler->feed != FEED_NONE);
	if (subject->kind != SUBJECT(LAUNCHED)) // the processes are older than the collection
		setup->jit->not_before_ns = 0;
	setup->jit->has_ring_buffer = request->ring_buffer_ns;
	// A task clock would leave a process at an exec that the tracer follows it through.
	meter_init(&sampler->meter, subject, &sampler->family, setup->program,
		   sampler->feed != FEED_TRACER);
	protected_time_init(&sampler->protected_time, &sampler->family, cpus_count(&subject->cpus),
			    sampler->feed == FEED_TRACER ? SIGN_TRACER
			    : request->plan->mmap2	 ? SIGN_EXEC
							 : SIGN_RENAME);
	recent_init(&sampler->recent, request->ring_buffer_ns,
		    request->data_limit_bytes ? (size_t)MIN(request->data_limit_bytes, SIZE_MAX / 4)
					      : RING_BUFFER_DEFAULT_BYTES);
	sampler->context = (struct worker_context){
		.plan = &sampler->plan,
		.events = &sampler->events,
		.groups = &sampler->groups,
		.sideband = &sampler->sideband,
		.outbox = setup->files->outbox,
		.protected_time = &sampler->protected_time,
		.slips = sampler->dither.slips,
		.recent = request->ring_buffer_ns ? &sampler->recent : NULL,
		.stop_fd = -1,
	};
	return sampler;
}

static struct err *rings_make(struct sampler *sampler, const struct sampler_setup *setup)
{
	const struct subject *subject = setup->subject;
	sampler->context.stop_fd = eventfd(0, EFD_CLOEXEC);
	if (sampler->context.stop_fd < 0)
		return shortage_of_descriptors(errno, "make an event descriptor");
	struct cpu_mask all = subject->confined ? subject->cpus : cpus_present();
	switch (sampler->feed) {
	case FEED_EVENTS:
		return events_open(&sampler->events, &sampler->plan, &subject->cpus, &all);
	case FEED_TRACER:
		return tracer_start(&sampler->tracer, &sampler->events, &sampler->plan, subject,
				    &sampler->family);
	default:
		return NULL;
	}
}

static void shortfalls_warn(const struct sampler *sampler, const struct sampler_setup *setup)
{
	const Pb__Plan *plan = setup->request->plan;
	// The plan's rings took all the memory that there is, so further ones must have a share.
	bool shares = sampler->events.extras.len || sampler->events.switches.len;
	if (plan->sampler != SAMPLER(NONE) &&
	    sampler->plan.ring_bytes < plan->ring_bytes / (shares ? 2 : 1))
		outbox_warn(sampler->context.outbox,
			    "the kernel would lock rings of only %zu KiB a CPU, as when another "
			    "profiler runs, so samples (of %u bytes of stack) are lost sooner; "
			    "raise 'ulimit -l' or kernel.perf_event_mlock_kb on the target",
			    sampler->plan.ring_bytes / KIB, sampler->plan.stack_bytes);
	if (sampler->groups.tids.len && plan->n_groups && !setup->subject->with_children &&
	    !sampler->groups.threads_only)
		outbox_warn(sampler->context.outbox,
			    "the counts include child processes, which kernels before Linux 5.13 "
			    "cannot leave out; run the program itself, and no wrapper");
}

struct err *sampler_create(const struct sampler_setup *setup, struct sampler **out)
{
	const Pb__Plan *plan = setup->request->plan;
	TRY(plan_check(plan));
	struct sampler *sampler = sampler_assemble(setup);
	struct err *err = rings_make(sampler, setup);
	size_t workers =
		(sampler->events.samplers.len + plan->cpus_per_worker - 1) / plan->cpus_per_worker;
	sideband_init(&sampler->sideband, &sampler->events.sidebands, setup->files, setup->jit,
		      &sampler->family, workers + setup->injection->is_offered);
	sampler->sideband.execs_look_like_renames = !plan->mmap2;
	if (!err && sampler->feed == FEED_EVENTS)
		err = sources_open(sampler, setup);
	if (err) {
		sampler_destroy(sampler);
		return err;
	}
	if (setup->subject->kind != SUBJECT(LAUNCHED) && sampler->feed != FEED_NONE)
		snapshot_take(&sampler->sideband.snapshot, &sampler->family);
	shortfalls_warn(sampler, setup);
	hindrance_start(&sampler->hindrance, &setup->subject->cpus, setup->subject->pid);
	if (plan->sensors)
		sensors_find(&sampler->sensors, &setup->subject->cpus);
	*out = sampler;
	return NULL;
}

struct err *sampler_start(struct sampler *sampler, bool paused)
{
	struct ring_vec *rings = &sampler->events.samplers;
	size_t step = sampler->plan.cpus_per_worker;
	cpus_avoid_isolated();
	sideband_start(&sampler->sideband);
	if (sampler->plan.watch)
		sampler->watch =
			watch_start(sampler->plan.watch, &sampler->family, sampler->context.outbox);
	for (size_t first = 0; first < rings->len; first += step) {
		struct worker *worker =
			worker_start(&sampler->context, (uint32_t)sampler->workers.len,
				     rings->at + first, MIN(step, rings->len - first));
		if (!worker)
			return shortage_of_threads(errno);
		VEC_PUSH(&sampler->workers, worker);
	}
	if (INJECTION_IS_POSSIBLE && sampler->injection->is_offered) {
		sampler->inlet_worker =
			inlet_worker_start(&sampler->context, (uint32_t)sampler->workers.len,
					   sampler->injection, paused);
		if (!sampler->inlet_worker)
			return shortage_of_threads(errno);
	}
	int failure = sampler->events.timers > 1 ? dither_start(&sampler->dither, &sampler->events,
								sampler->context.stop_fd)
						 : 0;
	if (failure)
		return shortage_of_threads(failure);
	sampler->started = true;
	sampler_sense(sampler);
	sampler_set_paused(sampler, paused);
	return NULL;
}

void sampler_set_paused(struct sampler *sampler, bool paused)
{
	bool resumes = sampler->events.sampling == paused && !paused;
	if (sampler->events.sampling == paused)
		events_set_sampling(&sampler->events, !paused);
	groups_set_counting(&sampler->groups, !paused);
	__atomic_store_n(&sampler->context.paused, paused, __ATOMIC_RELAXED);
	__atomic_add_fetch(&sampler->context.roll_calls, resumes, __ATOMIC_RELAXED);
	tracer_set_sampling(&sampler->tracer, !paused);
	protected_time_set_running(&sampler->protected_time, !paused);
	meter_set_running(&sampler->meter, !paused);
	if (sampler->inlet_worker)
		inlet_worker_set_paused(sampler->inlet_worker, paused);
}

void sampler_stop(struct sampler *sampler)
{
	if (sampler->stopped)
		return;
	sampler->stopped = true;
	groups_set_counting(&sampler->groups, false);
	events_disable(&sampler->events);
	// Before the tracer is reaped, or its time would be the program's.
	tracer_set_sampling(&sampler->tracer, false);
	protected_time_set_running(&sampler->protected_time, false);
	meter_set_running(&sampler->meter, false);
	watch_stop(sampler->watch);
	tracer_stop(&sampler->tracer);
	for (enum trace_tally tally = 0; tally < TRACE_TALLY_COUNT; tally++) {
		SCOPED_FREE char *warning = tracer_warning(&sampler->tracer, tally);
		if (warning)
			outbox_warn(sampler->context.outbox, "%s", warning);
	}
	if (sampler->started) {
		groups_report(&sampler->groups, sampler->context.outbox);
		sensors_report(&sampler->sensors, sampler->context.outbox);
	}
	eventfd_write(sampler->context.stop_fd, 1);
	dither_join(&sampler->dither);
	VEC_EACH(worker, &sampler->workers)
		worker_join(*worker);
	VEC_FREE(&sampler->workers);
	if (INJECTION_IS_POSSIBLE && sampler->inlet_worker) {
		inlet_worker_join(MEM_TAKE(sampler->inlet_worker));
		injection_end(sampler->injection, sampler->context.outbox);
	}
	// The kernel reports a loss with the next record that fits, so the last is only counted.
	sampler->counted_lost = events_lost(&sampler->events);
	if (sampler->context.recent)
		sampler->kept_samples = recent_release(&sampler->recent, sampler->context.outbox);
}

void sampler_tend(struct sampler *sampler)
{
	if (sampler->feed == FEED_EVENTS)
		coverage_tend(&sampler->coverage);
	else
		family_prune(&sampler->family);
	// A ring buffer's stream must not grow.
	groups_report(&sampler->groups, sampler->context.recent ? NULL : sampler->context.outbox);
}

void sampler_sense(struct sampler *sampler)
{
	if (!sampler->context.recent || !sampler->sensors.described)
		sensors_report(&sampler->sensors, sampler->context.outbox);
}

static uint64_t total(const uint64_t *counter)
{
	return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

// The CPU time that the sampler had within its reach, if that can be told; else UINT64_MAX.
static uint64_t followed_ns(const struct sampler *sampler, const struct usage *usage)
{
	if (sampler->meter.clock_fd >= 0)
		return usage->cpu_ns;
	if (sampler->feed == FEED_TRACER)
		return total(&sampler->context.samples) * sampler->plan.period_ns;
	return sampler->context.may_double && sampler->events.timers &&
			       sampler->family.with_children
		       ? events_running_ns(&sampler->events)
		       : UINT64_MAX;
}

// Protected processes have used what was read of them, and as much of the time that the sampler
// did not follow as they could have used unread.
static void time_count(struct sampler *sampler, Pb__Counters *counters)
{
	const struct protected_time *time = &sampler->protected_time;
	struct protected_usage read = time->usage;
	struct usage usage = meter_read(&sampler->meter, time->any_seen || sampler->context.recent);
	if (time->any_seen) {
		uint64_t all_ns = sampler->meter.clock_fd < 0
					  ? usage.cpu_ns
					  : MAX(usage.tree_ns, usage.cpu_ns + read.cpu_ns);
		uint64_t rest_ns = less(less(all_ns, followed_ns(sampler, &usage)), read.cpu_ns);
		uint64_t unread_ns = MIN(rest_ns, read.unread_ns);
		PB_SET(counters, unfollowed_ns, rest_ns - unread_ns);
		PB_SET(counters, protected_ns, read.cpu_ns + unread_ns);
		usage.cpu_ns = less(all_ns, counters->protected_ns);
		usage.system_ns = less(
			usage.system_ns,
			read.system_ns + unread_ns / 100 * (usage.system_ns / (all_ns / 100 + 1)));
	}
	PB_SET(counters, task_clock_ns, usage.cpu_ns);
	if (sampler->stopped || sampler->context.recent)
		PB_SET(counters, system_ns, usage.system_ns);
	counters->protected_names = sampler->protected_names;
	VEC_EACH(name, &time->names)
		sampler->protected_names[counters->n_protected_names++] = pb_text(*name);
}

void sampler_count(struct sampler *sampler, Pb__Counters *counters)
{
	const struct coverage *coverage = &sampler->coverage;
	bool is_released = sampler->stopped && sampler->context.recent;
	uint64_t reported_lost = total(&sampler->context.lost[RING_PLAIN]);
	PB_SET(counters, samples,
	       is_released ? sampler->kept_samples : total(&sampler->context.samples));
	counters->baseline = is_released ? recent_baseline(&sampler->recent) : NULL;
	PB_SET(counters, ring_lost, MAX(sampler->counted_lost, reported_lost));
	PB_SET(counters, spool_lost, total(&sampler->context.spool_lost));
	PB_SET(counters, throttles, total(&sampler->context.throttles));
	PB_SET(counters, sideband_lost, total(&sampler->sideband.lost));
	PB_SET(counters, tasks, total(&sampler->sideband.tasks));
	time_count(sampler, counters);
	PB_SET(counters, agent_cpu_ns, tracer_cpu_ns(&sampler->tracer));
	// This is slow to find out, and soon stops changing.
	if (sampler->stopped || !(sampler->counts & (sampler->counts + 1)))
		sampler->ring_bytes = events_uncounted_bytes(&sampler->events);
	sampler->counts++;
	PB_SET(counters, agent_peak_rss_bytes,
	       sampler->ring_bytes + tracer_own_bytes(&sampler->tracer));
	if (sampler->plan.sampler == SAMPLER(HW)) {
		PB_SET(counters, sampled_cycles, total(&sampler->context.cycles));
		PB_SET(counters, cycle_samples, total(&sampler->context.cycle_samples));
	}
	if (sampler->groups.parts.len) {
		PB_SET(counters, event_lost, total(&sampler->context.lost[RING_EVENTS]));
		PB_SET(counters, switch_lost, total(&sampler->context.lost[RING_SWITCHES]));
	}
	if (sampler->injection->is_offered) {
		PB_SET(counters, task_sources, (uint32_t)total(&sampler->injection->sources));
		PB_SET(counters, tasks_lost, total(&sampler->injection->lost));
	}
	if (counters->spool_lost)
		PB_SET(counters, spool_problem, pb_text(outbox_problem(sampler->context.outbox)));
	if (coverage->reach == REACH(BUSIEST)) {
		PB_SET(counters, threads, coverage->busiest.most_threads);
		PB_SET(counters, threads_covered, coverage->busiest.places);
	}
	if (sampler->stopped) {
		PB_SET(counters, clock_slack_ns, sampler->meter.slack_ns);
		PB_SET(counters, cpus_rejoined, coverage->cpus_rejoined);
		PB_SET(counters, late_look_percent, tracer_late_percent(&sampler->tracer));
		hindrance_count(&sampler->hindrance, counters);
	}
}

void sampler_destroy(struct sampler *sampler)
{
	sampler_stop(sampler);
	fd_release(&sampler->context.stop_fd);
	tracer_deinit(&sampler->tracer);
	groups_close(&sampler->groups);
	sensors_deinit(&sampler->sensors);
	hindrance_deinit(&sampler->hindrance);
	coverage_deinit(&sampler->coverage);
	sideband_deinit(&sampler->sideband);
	recent_deinit(&sampler->recent);
	protected_time_deinit(&sampler->protected_time);
	meter_deinit(&sampler->meter);
	family_deinit(&sampler->family);
	events_close(&sampler->events);
	free(sampler);
}
