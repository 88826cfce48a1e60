// A part is what the agent opens of a group: events that have proved to be on a PMU together.
#pragma once

#include "proto/extra.h"
#include "target-agent/cpus.h"
#include "target-agent/perf.h"

#define PART_MAX_MEMBERS 32
#define GROUP_OF_AGENT UINT32_MAX // for a part that the host gets no counts of

struct member {
	uint32_t place; // in its group
	uint32_t event; // an enum extra_event
	struct perf_event_attr attr;
	bool data_access;
};

// One opening of a part: for a thread, a CPU, or a thread on a CPU.
struct instance {
	int fds[PART_MAX_MEMBERS];
};

struct tallied {
	uint64_t enabled_ns, running_ns;
	uint64_t values[PART_MAX_MEMBERS];
};

struct part {
	uint32_t group;
	VEC(struct member) members; // the first leads
	struct cpu_mask cpus;
	bool restricted; // to `cpus`, which otherwise holds them all
	bool uncore;
	bool on_cpus;  // it sees every task, whatever the subject
	char *problem; // why it is not open
	VEC(struct instance) instances;
	const struct part *clock; // counts the time that it could have run; or NULL
	struct tallied last;
};

VEC_DECLARE(part_vec, struct part *);

struct part *part_create(uint32_t group);
void part_destroy(struct part *part);

static inline bool member_samples(const struct member *member)
{
	return member->attr.sample_period != 0;
}

bool part_samples(const struct part *part);

enum instance_flag {
	INSTANCE_INHERITED = 1,
	INSTANCE_AT_EXEC = 2,
};

// Adds a disabled instance. Gives 0, or the reason.
int part_open(struct part *part, pid_t tid, int cpu, unsigned flags);
void part_close(struct part *part);
void part_enable(const struct part *part, bool on);

// Sums the instances into `last`.
void part_read(struct part *part);

// What an event's samples are marked with; 0 on failure.
uint64_t instance_event_id(const struct instance *instance, size_t member);
