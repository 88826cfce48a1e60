// Carries out the plan's groups, and its wish for switches, on a subject.
#pragma once

#include "sonde/map.h"
#include "target-agent/events.h"
#include "target-agent/family.h"
#include "target-agent/outbox.h"
#include "target-agent/part.h"
#include "target-agent/subject.h"

// All zeros is empty. After groups_open(), any thread may call groups_sampler().
struct groups {
	const struct subject *subject;
	const struct events *events;
	struct part_vec parts;
	struct map samplers; // members, by the ids in their samples
	struct u32_vec tids; // whose tasks inherit the events
	size_t budget, descriptors;
	bool threads_only, started, switches_have_stacks;
};

// An event that cannot be opened is reported with the counts. Only switches are a must.
MUST_USE struct err *groups_open(struct groups *groups, const struct events *events,
				 const struct subject *subject, struct family *family,
				 size_t budget);
void groups_close(struct groups *groups);

void groups_set_counting(struct groups *groups, bool on);

// Reads the counts, which also keeps top-down's 8-bit ratios accurate, and sends them unless
// `outbox` is NULL.
void groups_report(struct groups *groups, struct outbox *outbox);

static inline const struct member *groups_sampler(const struct groups *groups, uint64_t event_id)
{
	return map_get_pointer(&groups->samplers, event_id, 0);
}
