#include "target-agent/groups.h"

#include <sys/ioctl.h>

#include "target-agent/trial.h"

static struct part *own_part_add(struct groups *groups, uint64_t config, uint64_t period)
{
	const Pb__Plan *plan = groups->events->plan;
	struct part *part = part_create(GROUP_OF_AGENT);
	Pb__Event event = { .type = PERF_TYPE_SOFTWARE,
			    .config = config,
			    .period = period,
			    .exclude_kernel = !plan->sample_kernel };
	VEC_PUSH(&part->members, { 0, EXTRA_SWITCH_STACK, trial_attr(plan, &event) });
	VEC_PUSH(&groups->parts, part);
	return part;
}

static const struct ring_vec *rings_of(const struct groups *groups, const struct part *part)
{
	return part->members.at[0].attr.context_switch ? &groups->events->switches
	       : part_samples(part) || part->members.at[0].attr.mmap_data ? &groups->events->extras
									  : NULL;
}

static bool is_on_cpus(const struct groups *groups, const struct part *part)
{
	return part->uncore || part->on_cpus || groups->subject->kind == SUBJECT(SYSTEM);
}

// An inherited event can write to a ring only if it is bound to the ring's CPU.
static bool is_for_each_cpu(const struct groups *groups, const struct part *part)
{
	return is_on_cpus(groups, part) || rings_of(groups, part) ||
	       (part->restricted && part->group == GROUP_OF_AGENT);
}

static size_t descriptors_needed(const struct groups *groups, const struct part *part)
{
	return part->members.len * (is_on_cpus(groups, part) ? 1 : groups->tids.len) *
	       (is_for_each_cpu(groups, part) ? cpus_count(&part->cpus) : 1);
}

static int instance_connect(struct groups *groups, const struct part *part, const struct ring *ring)
{
	const struct instance *instance = &VEC_LAST(&part->instances);
	for (size_t i = 0; i < part->members.len; i++) {
		struct member *member = &part->members.at[i];
		if (!member_samples(member) && !member->attr.sample_id_all)
			continue;
		if (ioctl(instance->fds[i], PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
			return errno;
		if (member_samples(member))
			map_claim(&groups->samplers, instance_event_id(instance, i), 0)->pointer =
				member;
	}
	return 0;
}

static int instance_add(struct groups *groups, struct part *part, pid_t tid, int cpu)
{
	const struct ring_vec *rings = rings_of(groups, part);
	const struct ring *ring = rings ? ring_of_cpu(rings, (uint32_t)cpu) : NULL;
	if (rings && !ring)
		return 0;
	unsigned flags = tid == EVERY_TASK ? 0 : INSTANCE_INHERITED;
	if (flags && groups->subject->kind == SUBJECT(LAUNCHED) && groups->events->sampling)
		flags |= INSTANCE_AT_EXEC;
	int reason = part_open(part, tid, cpu, flags);
	// A thread may have ended, and a CPU gone offline.
	if (reason == ESRCH || (reason == ENODEV && cpu >= 0))
		return 0;
	return reason || !ring ? reason : instance_connect(groups, part, ring);
}

static int task_add(struct groups *groups, struct part *part, pid_t tid)
{
	int reason = 0;
	if (!is_for_each_cpu(groups, part))
		return instance_add(groups, part, tid, -1);
	CPUS_EACH(cpu, &part->cpus)
		if (!reason &&
		    (tid != EVERY_TASK || part->uncore || cpus_has(&groups->subject->cpus, cpu)))
			reason = instance_add(groups, part, tid, (int)cpu);
	return reason;
}

// Threads inherit an event, and with -no-follow-child processes must not. That needs Linux 5.13.
static void part_confine(const struct groups *groups, struct part *part)
{
	for (size_t i = 0; i < part->members.len; i++)
		part->members.at[i].attr.inherit_thread = groups->threads_only;
}

static void part_deploy(struct groups *groups, struct part *part)
{
	size_t needed = descriptors_needed(groups, part);
	if (part->problem)
		return;
	if (needed > groups->budget - groups->descriptors) {
		part->problem = str_format("it takes %zu descriptors, and %zu are left; raise "
					   "'ulimit -Hn' on the target",
					   needed, groups->budget - groups->descriptors);
		return;
	}
	int reason = 0;
	if (is_on_cpus(groups, part)) {
		reason = task_add(groups, part, EVERY_TASK);
	} else {
		part_confine(groups, part);
		for (size_t i = 0; i < groups->tids.len && !reason; i++)
			reason = task_add(groups, part, (pid_t)groups->tids.at[i]);
	}
	if (reason) {
		part_close(part);
		part->problem = trial_problem(reason);
	}
	groups->descriptors += part->instances.len * part->members.len;
}

// A task's event is "enabled" even while the task is on a CPU where the event cannot run, so a
// clock on the same CPUs tells how long it really waited for its turn.
static void clock_find(struct groups *groups, struct part *part)
{
	if (part->problem || is_on_cpus(groups, part) || (!part->restricted && !part_samples(part)))
		return;
	for (size_t i = 0; i < groups->parts.len && !part->clock; i++) {
		const struct part *other = groups->parts.at[i];
		if (other->clock && !memcmp(&other->cpus, &part->cpus, sizeof(part->cpus)))
			part->clock = other->clock;
	}
	if (!part->clock) {
		struct part *clock = own_part_add(groups, PERF_COUNT_SW_TASK_CLOCK, 0);
		clock->cpus = part->cpus;
		clock->restricted = part->restricted;
		part_deploy(groups, clock);
		part->clock = clock;
	}
	if (part->clock->problem)
		part->problem = str_dup(part->clock->problem);
}

static struct part *recorder_add(struct groups *groups)
{
	struct part *part = own_part_add(groups, PERF_COUNT_SW_DUMMY, 0);
	part->members.at[0].attr.sample_id_all = 1;
	part->members.at[0].attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	return part;
}

// Without these records, a mapping that is soon gone again would have no name.
static void data_mappings_open(struct groups *groups, size_t planned)
{
	bool wanted = false;
	for (size_t i = 0; i < planned; i++)
		for (size_t j = 0; j < groups->parts.at[i]->members.len; j++)
			wanted |= groups->parts.at[i]->members.at[j].data_access;
	if (!wanted)
		return;
	struct part *records = recorder_add(groups);
	records->members.at[0].attr.mmap_data = 1;
	part_deploy(groups, records);
}

static struct err *switches_open(struct groups *groups)
{
	const Pb__Plan *plan = groups->events->plan;
	struct part *records = recorder_add(groups);
	records->members.at[0].attr.context_switch = 1;
	records->on_cpus =
		plan->cpu_wide && descriptors_needed(groups, records) > groups->budget / 2;
	part_deploy(groups, records);
	if (records->problem)
		return err_new(ERR_FAILED, "cannot follow the threads' switches: %s",
			       records->problem);
	// On CPUs, stacks would be copied for the whole machine. Sleepers' are read instead.
	if (!plan->sample_kernel || !plan->stack_bytes || is_on_cpus(groups, records))
		return NULL;
	struct part *stacks = own_part_add(groups, PERF_COUNT_SW_CONTEXT_SWITCHES, 1);
	part_deploy(groups, stacks);
	groups->switches_have_stacks = !stacks->problem;
	return NULL;
}

static bool can_inherit_threads_only(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.exclude_kernel = 1,
					.inherit = 1,
					.inherit_thread = 1 };
	return !trial_settle(&attr, 0, -1);
}

// The threads are listed once: one that inherited an event must not be given another.
static void tasks_list(struct groups *groups, struct family *family)
{
	if (groups->subject->kind == SUBJECT(LAUNCHED))
		VEC_PUSH(&groups->tids, groups->subject->pid);
	else if (groups->subject->kind == SUBJECT(ATTACHED))
		family_threads(family, &groups->tids);
	groups->threads_only = !groups->subject->with_children && can_inherit_threads_only();
}

struct err *groups_open(struct groups *groups, const struct events *events,
			const struct subject *subject, struct family *family, size_t budget)
{
	const Pb__Plan *plan = events->plan;
	*groups = (struct groups){ subject, events, .budget = budget };
	if (!plan->n_groups && !plan->waits)
		return NULL;
	for (uint32_t group = 0, event = EXTRA_PLANNED; group < plan->n_groups;
	     event += (uint32_t)plan->groups[group++]->n_events)
		trial_split(plan, group, event, subject->kind != SUBJECT(SYSTEM), &groups->parts);
	size_t planned = groups->parts.len;
	tasks_list(groups, family);
	if (plan->waits)
		TRY(switches_open(groups));
	for (size_t i = 0; i < planned; i++) {
		clock_find(groups, groups->parts.at[i]);
		part_deploy(groups, groups->parts.at[i]);
	}
	data_mappings_open(groups, planned);
	return NULL;
}

void groups_close(struct groups *groups)
{
	map_deinit(&groups->samplers);
	while (groups->parts.len)
		part_destroy(groups->parts.at[--groups->parts.len]);
	VEC_FREE(&groups->parts);
	VEC_FREE(&groups->tids);
}

void groups_set_counting(struct groups *groups, bool on)
{
	// The events of a program that has not been released wait for its exec.
	if (!groups->parts.len)
		return;
	bool at_exec = on && !groups->started && groups->subject->kind == SUBJECT(LAUNCHED);
	groups->started = true;
	for (size_t i = 0; i < groups->parts.len; i++)
		if (!at_exec || is_on_cpus(groups, groups->parts.at[i]))
			part_enable(groups->parts.at[i], on);
}
