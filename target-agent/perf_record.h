// Parses the kernel's records, as perf.h's events produce them. Results point into the record.
#pragma once

#include "proto/encoder.h"
#include "target-agent/perf.h"

// The start of the timer's records. Those of other events have their address before the id.
struct perf_sample_head {
	struct perf_event_header header;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time_ns;
	uint64_t event_id;
};

struct perf_sample {
	struct raw_sample raw;
	uint32_t pid, tid;
	uint64_t event_id; // of the event that was opened, also where a task inherited it
	unsigned word_bytes;
	uint64_t chain_regs[2]; // the registers of a sample that has only a chain
	uint32_t stack_wanted;
	uint64_t address, period, latency, source; // 0 where the record has none
};

// The record must be aligned to 8 bytes. `fields` is the event's sample_type, of which only what
// the plan does not imply matters.
bool perf_sample_parse(struct cursor record, const Pb__Plan *plan, uint64_t fields,
		       struct perf_sample *sample);

// The id in a sample with an address; 0 for any other record.
uint64_t perf_event_sample_id(struct cursor record);

// Gives the thread and the time of a switch, and which way it went.
bool perf_switch_parse(struct cursor record, struct perf_sample *sample, struct extra *extra);

// A mapping, as a record or /proc/PID/maps describes it.
struct mapping {
	uint64_t start, end, offset;
	uint64_t device, inode; // 0 where unknown
	bool executable, writable;
	const char *path;
	uint64_t generation; // tells the files of a reused inode apart; 0 where unknown
};

// An executable stack would make every pointer into it look like code. No code of the page for old
// system calls runs.
static inline bool mapping_holds_code(const struct mapping *mapping)
{
	return mapping->executable && !str_starts(mapping->path, "[stack") &&
	       !str_eq(mapping->path, "[vsyscall]");
}

enum task_change {
	TASK_FORK,
	TASK_EXEC,
	TASK_RENAME,
	TASK_MAP,
	TASK_EXIT,
};

struct perf_task_record {
	enum task_change change;
	uint64_t time_ns;
	uint32_t pid, tid, parent_pid, parent_tid;
	const char *name;
	struct mapping mapping;
};

// False for records of other kinds.
bool perf_task_record_parse(struct cursor record, struct perf_task_record *out);

// The count in a PERF_RECORD_LOST; 0 for any other record.
uint64_t perf_lost_parse(struct cursor record);
