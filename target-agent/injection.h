// Offers a program the library that times its computing tasks, and says why if it was not taken.
#pragma once

#include "sonde/map.h"
#include "target-agent/outbox.h"
#include "target-agent/perf_record.h"
#include "target-agent/upload.h"

// The other agents are spared the code.
#if defined(__x86_64__) || defined(__aarch64__)
#define INJECTION_IS_POSSIBLE true
#else
#define INJECTION_IS_POSSIBLE false
#endif

// All zeros if the plan wants none.
struct injection {
	bool is_offered, preloads;
	int listen_fd;	      // once it is offered
	struct str_vec added; // to the program's environment
	VEC(ProtobufCBinaryData) environment;
	const char *obstacle; // which explains it if no process is heard from
	char *old_loader;     // that the program has mapped
	struct map files_seen;
	uint64_t sources, lost; // as in the counters; changed and read atomically
};

// Changes `program`, a copy of the request's, which then lasts as long as the injection. `file` is
// what will be run, if that is not its first argument. With no `program` it only warns.
void injection_offer(struct injection *injection, const struct upload *library,
		     Pb__Program *program, const char *file, struct outbox *outbox);

// Call it for each file that the program maps, and from one thread.
void injection_see_file(struct injection *injection, uint32_t tid, const struct mapping *mapping);

// Turns later callers away, and warns of what is missing.
void injection_end(struct injection *injection, struct outbox *outbox);
void injection_deinit(struct injection *injection);
