// Reads the samples of the plan's groups: their weights, what their groups counted, and the
// mappings that their data lies in.
#pragma once

#include "target-agent/groups.h"
#include "target-agent/sideband.h"

// All zeros is empty. One worker uses it.
struct event_reader {
	struct map readings;  // by thread: what each event had counted at its last sample
	struct map processes; // by pid: its data mappings
	struct map names;
	struct extra_count others[EXTRA_OTHERS_MAX];
};

void event_reader_deinit(struct event_reader *reader);

// False if the record is no sample of the groups. `extra` lasts until the next call.
bool event_reader_parse(struct event_reader *reader, const struct groups *groups,
			struct cursor record, struct perf_sample *sample, struct extra *extra);

// Names the mapping of a sample's address. Events before the sample must have been followed.
void event_reader_label(struct event_reader *reader, const struct perf_sample *sample,
			struct extra *extra);

void event_reader_map(struct event_reader *reader, uint32_t pid, const struct mapping *mapping);
void event_reader_follow(struct event_reader *reader, const struct task_event *event);
