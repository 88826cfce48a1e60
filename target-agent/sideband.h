// Reads the records about tasks and mappings, and hands a copy of each to every worker.
#pragma once

#include "target-agent/family.h"
#include "target-agent/jit_files.h"
#include "target-agent/resolver.h"
#include "target-agent/ring.h"
#include "target-agent/snapshot.h"

#define COMM_BYTES 16

struct task_event {
	enum task_change change;
	uint64_t time_ns;
	uint64_t order; // of reading, which breaks ties
	uint32_t pid, tid, parent_pid, parent_tid;
	uint32_t cpu;
	char name[COMM_BYTES];
	struct code_range range;       // of a file, only once the event is applied
	struct resolution *resolution; // of a file, until then; each worker has its share in that
};

VEC_DECLARE(task_event_vec, struct task_event);

struct sideband {
	pthread_mutex_t lock;
	struct ring_vec *rings;
	struct files *files;
	struct resolver *resolver;
	struct snapshot snapshot;
	struct jit_files *jit;
	struct family *family;
	struct u64_vec goals;		   // how far each ring is to be read in this round
	VEC(struct task_event_vec) queues; // one a worker
	struct buf scratch;
	uint64_t order;
	bool execs_look_like_renames; // before Linux 3.16
	// Read these with __atomic_load_n. `doubts` grows whenever records may have been missed.
	uint64_t lost, tasks, doubts;
	uint64_t strangers; // records of other processes since the last one of ours
};

void sideband_init(struct sideband *sideband, struct ring_vec *rings, struct files *files,
		   struct jit_files *jit, struct family *family, size_t workers);
void sideband_deinit(struct sideband *sideband);

// Opens the files of an attached family's snapshot, while its processes are still there.
void sideband_start(struct sideband *sideband);

void task_events_deinit(struct sideband *sideband, struct task_event_vec *events);

// Drains the rings, then appends to `out` what this worker has not had yet.
void sideband_collect(struct sideband *sideband, size_t worker, struct task_event_vec *out);

// Makes the workers read each process's mappings again.
void sideband_doubt(struct sideband *sideband);

// Tells the workers of a thread whose end no event will report.
void sideband_forget(struct sideband *sideband, uint32_t tid);
