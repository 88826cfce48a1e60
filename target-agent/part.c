#include "target-agent/part.h"

#include <errno.h>
#include <sys/ioctl.h>

// How a read starts, alone and with PERF_FORMAT_GROUP. In a group, each value is followed by its
// id.
enum {
	READ_VALUE,
	READ_ENABLED,
	READ_RUNNING,
	READ_ID,
	READ_MEMBERS = READ_ID,
	READ_WORDS = READ_MEMBERS + 2 * PART_MAX_MEMBERS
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

static bool reads_as_group(const struct part *part)
{
	return part->members.at[0].attr.read_format & PERF_FORMAT_GROUP;
}

// Before Linux 4.13, inherited events can be read only one by one.
static bool instance_read(const struct part *part, const struct instance *instance,
			  struct tallied *sum)
{
	uint64_t words[READ_WORDS] = { 0 };
	bool together = reads_as_group(part);
	for (size_t i = 0; i < part->members.len; i++) {
		if ((!i || !together) && read(instance->fds[i], words, sizeof(words)) <= 0)
			return false;
		sum->values[i] += words[together ? READ_MEMBERS + 2 * i : READ_VALUE];
		sum->enabled_ns += i ? 0 : words[READ_ENABLED];
		sum->running_ns += i ? 0 : words[READ_RUNNING];
	}
	return true;
}

bool part_read(struct part *part)
{
	struct tallied sum = { 0 };
	for (size_t i = 0; i < part->instances.len; i++)
		if (!instance_read(part, &part->instances.at[i], &sum))
			return false;
	part->last = sum;
	return true;
}

uint64_t part_event_id(const struct part *part, const struct instance *instance, size_t member)
{
	uint64_t words[READ_WORDS] = { 0 };
	bool together = reads_as_group(part);
	if (read(instance->fds[together ? 0 : member], words, sizeof(words)) <= 0)
		return 0;
	return words[together ? READ_MEMBERS + 2 * member + 1 : READ_ID];
}
