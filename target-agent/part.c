#include "target-agent/part.h"

#include <errno.h>
#include <sys/ioctl.h>

struct reading {
	uint64_t value, enabled_ns, running_ns, id;
};

struct part *part_create(uint32_t group)
{
	struct part *part = MEM_NEW(struct part);
	part->group = group;
	part->cpus = cpus_online();
	return part;
}

void part_destroy(struct part *part)
{
	part_close(part);
	VEC_FREE(&part->instances);
	VEC_FREE(&part->members);
	free(part->problem);
	free(part);
}

bool part_samples(const struct part *part)
{
	for (size_t i = 0; i < part->members.len; i++)
		if (member_samples(&part->members.at[i]))
			return true;
	return false;
}

int part_open(struct part *part, pid_t tid, int cpu, unsigned flags)
{
	struct instance instance = { 0 };
	for (size_t i = 0; i < part->members.len; i++) {
		struct perf_event_attr attr = part->members.at[i].attr;
		attr.inherit = (flags & INSTANCE_INHERITED) != 0;
		attr.disabled = !i;
		attr.enable_on_exec = !i && flags & INSTANCE_AT_EXEC;
		instance.fds[i] = perf_open_member(&attr, tid, cpu, i ? instance.fds[0] : -1);
		if (instance.fds[i] >= 0)
			continue;
		int reason = errno;
		while (i--)
			close(instance.fds[i]);
		return reason;
	}
	VEC_PUSH(&part->instances, instance);
	return 0;
}

void part_close(struct part *part)
{
	for (; part->instances.len; part->instances.len--)
		for (size_t i = part->members.len; i--;)
			close(VEC_LAST(&part->instances).fds[i]);
}

void part_enable(const struct part *part, bool on)
{
	for (size_t i = 0; i < part->instances.len; i++)
		ioctl(part->instances.at[i].fds[0],
		      on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

// Before Linux 4.13, inherited events can be read only one by one.
static struct reading member_read(const struct instance *instance, size_t member)
{
	struct reading reading;
	return read(instance->fds[member], &reading, sizeof(reading)) == sizeof(reading)
		       ? reading
		       : (struct reading){ 0 };
}

void part_read(struct part *part)
{
	part->last = (struct tallied){ 0 };
	for (size_t i = 0; i < part->instances.len; i++) {
		for (size_t member = 0; member < part->members.len; member++) {
			struct reading reading = member_read(&part->instances.at[i], member);
			part->last.values[member] += reading.value;
			part->last.enabled_ns += member ? 0 : reading.enabled_ns;
			part->last.running_ns += member ? 0 : reading.running_ns;
		}
	}
}

uint64_t instance_event_id(const struct instance *instance, size_t member)
{
	return member_read(instance, member).id;
}
