#include "target-agent/trial.h"

#include <errno.h>
#include <sched.h>

#include "proto/message.h"
#include "sonde/clock.h"
#include "target-agent/shortage.h"

// Where other users' events hold the counters, groups take turns at each tick.
#define PATIENCE_NS (25 * NS_PER_MS)
#define NEVER_RAN (-1)

struct trial {
	const Pb__Plan *plan;
	const Pb__Group *group;
	struct part *whole; // the events that open alone
	pid_t tid;	    // what it is tried on
	int cpu;
	unsigned flags;
	bool can_run; // the agent is on a CPU where the events exist
	struct part_vec *parts;
};

static struct perf_event_attr attr_with_samples(const Pb__Plan *plan, const Pb__Event *event)
{
	struct perf_event_attr attr = perf_sampler_attr(plan);
	attr.freq = !event->period;
	attr.sample_period = event->period ? event->period : event->frequency;
	// With a fixed period as well, a software event would take a sample at every count.
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	attr.sample_type |= PERF_SAMPLE_ADDR | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
	if (event->data_access && event->type != PERF_TYPE_SOFTWARE)
		attr.sample_type |= PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
	attr.sample_stack_user = plan->stack_bytes ? plan->event_stack_bytes : 0;
	attr.precise_ip = MIN(event->precise, 3) & 3;
	return attr;
}

struct perf_event_attr trial_attr(const Pb__Plan *plan, const Pb__Event *event)
{
	// The members of a group must share one clock.
	struct perf_event_attr attr = { .size = sizeof(attr),
					.use_clockid = plan->monotonic_clock != 0,
					.clockid = plan->monotonic_clock ? CLOCK_MONOTONIC : 0 };
	if (event->period || event->frequency)
		attr = attr_with_samples(plan, event);
	attr.type = event->type;
	attr.config = event->config;
	attr.config1 = event->config1;
	attr.config2 = event->config2;
	attr.exclude_user = event->exclude_user != 0;
	attr.exclude_kernel = event->exclude_kernel != 0;
	attr.exclude_hv = 1;
	attr.read_format =
		PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
	return attr;
}

// Uncore PMUs and AMD's IBS refuse any filter, and some core PMUs insist on leaving guests out.
int trial_settle(struct perf_event_attr *attr, pid_t tid, int cpu)
{
	static const struct {
		bool hypervisor, guest;
	} filters[] = { { true, false }, { false, false }, { true, true } };
	int first_reason = 0;
	attr->disabled = 1;
	for (int precise = attr->precise_ip; precise >= 0; precise--) {
		ARRAY_EACH(filter, filters) {
			attr->precise_ip = (unsigned)precise & 3;
			attr->exclude_hv = filter->hypervisor;
			attr->exclude_guest = filter->guest;
			SCOPED_FD int fd = perf_open(attr, tid, cpu);
			if (fd >= 0)
				return 0;
			if (filter == filters)
				first_reason = errno;
		}
	}
	return first_reason;
}

char *trial_problem(int reason)
{
	switch (reason) {
	case NEVER_RAN:
		return str_dup("it opens, but never gets its counters; end the target's other "
			       "profilers, or turn kernel.nmi_watchdog off");
	case EACCES:
	case EPERM:
		return str_format("this user is not permitted to use it; %s, or lower "
				  "kernel.perf_event_paranoid on the target",
				  shortage_privilege_remedy());
	case ENOENT:
	case ENODEV:
		return str_dup("the target's CPU or hypervisor does not offer it");
	default:
		return str_format("the target's kernel refuses it (%s)", strerror(reason));
	}
}

static struct part *part_like(const struct part *model, size_t first, size_t count)
{
	struct part *part = part_create(model->group);
	part->cpus = model->cpus;
	part->restricted = model->restricted;
	part->uncore = model->uncore;
	for (size_t i = first; i < first + count; i++)
		VEC_PUSH(&part->members, model->members.at[i]);
	return part;
}

// Gives 0, NEVER_RAN, or why it does not open.
static int part_try(const struct trial *trial, struct part *part)
{
	int reason = part_open(part, trial->tid, trial->cpu, trial->flags);
	if (reason)
		return reason;
	part_enable(part, true);
	for (uint64_t began_ns = clock_now_ns(); trial->can_run;) {
		part_read(part);
		reason = part->last.running_ns ? 0 : NEVER_RAN;
		if (!reason || part->last.enabled_ns > PATIENCE_NS ||
		    clock_now_ns() - began_ns > 20 * PATIENCE_NS)
			break;
	}
	part_close(part);
	part->last = (struct tallied){ 0 };
	return reason;
}

// Keeps the longest run from `first` that works, or one event with its problem. Gives its length.
static size_t run_take(const struct trial *trial, size_t first)
{
	struct part *part = part_like(trial->whole, first,
				      MIN(trial->whole->members.len - first, PART_MAX_MEMBERS));
	int reason;
	while ((reason = part_try(trial, part)) && part->members.len > 1 &&
	       !trial->group->unsplittable)
		part->members.len--;
	VEC_PUSH(trial->parts, part);
	if (reason)
		part->problem = trial_problem(reason);
	return part->members.len;
}

static void members_settle(struct trial *trial, uint32_t first_event)
{
	struct part *whole = trial->whole;
	for (uint32_t place = 0; place < trial->group->n_events; place++) {
		struct member member = { place, first_event + place,
					 trial_attr(trial->plan, trial->group->events[place]),
					 trial->group->events[place]->data_access };
		int reason = 0;
		// Top-down's ratios open only behind their leader.
		if (trial->group->unsplittable && whole->members.len) {
			member.attr.exclude_hv = whole->members.at[0].attr.exclude_hv;
			member.attr.exclude_guest = whole->members.at[0].attr.exclude_guest;
		} else {
			reason = trial_settle(&member.attr, trial->tid, trial->cpu);
		}
		struct part *home = whole;
		if (reason && !trial->group->unsplittable) {
			home = part_like(whole, 0, 0);
			home->problem = trial_problem(reason);
			VEC_PUSH(trial->parts, home);
		}
		VEC_PUSH(&home->members, member);
	}
}

static int first_cpu(const struct cpu_mask *cpus)
{
	CPUS_EACH(cpu, cpus)
		return (int)cpu;
	return -1;
}

static bool move_to(const struct cpu_mask *cpus)
{
	return sched_setaffinity(0, sizeof(*cpus), (const cpu_set_t *)cpus) == 0;
}

void trial_split(const Pb__Plan *plan, uint32_t group, uint32_t first_event, bool for_tasks,
		 struct part_vec *parts)
{
	struct trial trial = { plan, plan->groups[group], part_create(group), .parts = parts };
	struct part *whole = trial.whole;
	SCOPED_FREE char *list = pb_to_text(trial.group->cpus);
	struct cpu_mask allowed = { 0 };
	cpus_add_allowed(&allowed, 0);
	whole->uncore = trial.group->uncore;
	whole->restricted = *list;
	if (whole->restricted)
		whole->cpus = cpus_parse(list);
	bool moves = whole->restricted && !whole->uncore;
	trial.tid = whole->uncore ? -1 : 0;
	trial.flags = for_tasks && !whole->uncore ? INSTANCE_INHERITED : 0;
	trial.can_run = !moves || move_to(&whole->cpus);
	trial.cpu = whole->uncore || !trial.can_run ? first_cpu(&whole->cpus) : -1;
	members_settle(&trial, first_event);
	for (size_t first = 0; first < whole->members.len;)
		first += run_take(&trial, first);
	if (moves)
		move_to(&allowed);
	part_destroy(whole);
}
