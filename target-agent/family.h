// The processes that a collection is about. Events on CPUs, and inherited ones, see others too.
// Any thread may call these.
#pragma once

#include <pthread.h>

#include "sonde/map.h"
#include "target-agent/perf_record.h"

struct family {
	pthread_mutex_t lock;
	uint32_t root; // 0 for every process
	bool with_children;
	bool awaits_exec; // the root is still a copy of the agent
	struct map members;
};

void family_init(struct family *family, uint32_t root, bool with_children, bool awaits_exec);
void family_deinit(struct family *family);

// Learns from a record, and says whether it is about a member. Give it records in order of time.
bool family_follow(struct family *family, const struct perf_task_record *record);
bool family_admits(struct family *family, uint32_t pid);

// Adds the descendants of `ancestor` that no record announced, other than the agent itself.
void family_search(struct family *family, uint32_t ancestor);

// Drops the members that were already gone at the last call, whose samples are all taken by now.
void family_prune(struct family *family);

// Appends the members that are not known to be gone.
void family_list(struct family *family, struct u32_vec *pids);

// Appends their threads.
void family_threads(struct family *family, struct u32_vec *tids);
