// One collection, from its start to its last end record.
#pragma once

#include "target-agent/launcher.h"
#include "target-agent/sampler.h"
#include "target-agent/survey.h"
#include "target-agent/upload.h"

enum collection_state {
	COLLECTION_IDLE,
	COLLECTION_RUNNING,
	COLLECTION_WAITING, // sampling is over, and the program is not
	COLLECTION_ENDED,
};

struct collection {
	enum collection_state state;
	struct outbox outbox;
	struct files files;
	struct jit_files jit;
	struct upload upload, library;
	struct injection injection;
	struct launcher launcher;
	struct program *program;
	struct subject subject;
	struct sampler *sampler; // NULL again soon after sampling is over
	char *spool_dir;
	struct rlimit descriptor_limit; // as the agent found it
	size_t descriptors;		// as it raised it
	struct rusage reaped_before;	// by the shell that became this agent
	Pb__StopReason reason;
	Pb__Status totals; // once sampling is over
	uint64_t data_limit_bytes;
	uint64_t started_ns, tended_ns, sensed_ns, stopped_ns, ended_ns;
	uint64_t deadline_ns, resume_ns; // UINT64_MAX for never
	uint64_t pause_began_ns;	 // 0 while sampling
	uint64_t paused_ns;		 // in the pauses that are over
	uint64_t last_command;
	uint32_t marks;
	uint32_t changes_told; // of the program's
};

void collection_init(struct collection *collection);

// It leaves the program, which may run on, and the uploaded files to the caller.
void collection_deinit(struct collection *collection);

// Takes the request's folder for spools, before anything is forked.
void collection_prepare(struct collection *collection, const Pb__Start *start);

// For a request with a program: forks it. It gets `stdio` as its 0, 1 and 2.
MUST_USE struct err *collection_launch(struct collection *collection, const Pb__Start *start,
				       const int stdio[3], struct signal_state signals);
MUST_USE struct err *collection_start(struct collection *collection, const Pb__Start *start,
				      const struct survey *survey);

// Ends the sampling, and nothing else.
void collection_stop(struct collection *collection, Pb__StopReason reason);
void collection_command(struct collection *collection, const Pb__Command *command,
			Pb__Status *answer);

// Does what is due; call it whenever the agent wakes. Gives the milliseconds until more is due.
int collection_step(struct collection *collection);
