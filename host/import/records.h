// Parses the kernel's records, in whatever layout their event asked for. Results point into them.
#pragma once

#include "host/import/events.h"

#define ID_UNKNOWN UINT32_MAX

struct recorded_sample {
	struct recorded_event *event;
	unsigned mode;		// a PERF_RECORD_MISC_CPUMODE
	uint32_t pid, tid, cpu; // each may be ID_UNKNOWN
	uint64_t ip, time_ns, period;
	struct fields counts; // for recorded_count_next()
	struct fields chain, branches;
	unsigned word_bytes; // 0 without user registers
	struct fields regs, stack;
};

// False if it is malformed, or of no known event.
bool recorded_sample_parse(const struct recorded_events *events, struct record record,
			   struct recorded_sample *sample);

// A sample has room for the largest stack copy, which is mostly empty. This shortens it in place,
// and drops the fields after the copy.
void recorded_sample_trim(const struct recorded_events *events, struct record *record);

// With `perf record -e '{a,b}:S'`, a sample has the running count of each event of its group.
bool recorded_count_next(struct recorded_sample *sample, uint64_t *id, uint64_t *count);

// 0 if it has none, as when perf made it up from /proc.
uint64_t record_time_ns(const struct recorded_events *events, struct record record);

struct recorded_mapping {
	uint32_t pid, tid;
	uint64_t start, end, offset;
	uint64_t device, inode, generation; // 0 where unknown
	struct cursor build_id;		    // may be empty
	const char *path;
};

// Takes a PERF_RECORD_MMAP or MMAP2.
bool recorded_mapping_parse(struct record record, struct recorded_mapping *mapping);
