// Writes what the tracer sees as perf_event_open's records, into rings that the workers drain.
#pragma once

#include "sonde/map.h"
#include "target-agent/events.h"
#include "target-agent/perf_record.h"
#include "target-agent/trace_registers.h"

// What the workers have been told of one process's code. All zeros at first.
struct traced_code {
	VEC(struct mapping) mappings; // by address; `path` is NULL
	uint64_t read_ns, total_bytes, code_kib;
};

struct trace_writer {
	struct events *events; // once they are closed, no sample may be read
	struct buf record, text;
	uint64_t lost_samples, lost_sideband; // that no record has reported yet
};

struct task_id {
	uint32_t pid, tid;
};

// `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT.
void trace_write_task(struct trace_writer *writer, uint32_t type, struct task_id task,
		      struct task_id parent);
void trace_write_name(struct trace_writer *writer, struct task_id task, const char *name,
		      bool by_exec);

// Reports the mappings that are new. `total_bytes` is the size of the address space.
void trace_write_code(struct trace_writer *writer, struct task_id task, struct traced_code *code,
		      uint64_t pc, uint64_t total_bytes);

// Prepares a sample of a stopped thread; the thread may then go on while copies are written.
void trace_sample_read(struct trace_writer *writer, struct task_id task,
		       const struct trace_registers *registers);
void trace_sample_write(struct trace_writer *writer, uint32_t cpu, uint64_t copies);
