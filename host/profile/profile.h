// A finalized profile, checked so that every index in it can be followed.
#pragma once

#include "host/base/fs.h"
#include "host/base/json.h"
#include "host/result/origin.h"
#include "proto/message.h"
#include "proto/profile.pb-c.h"
#include "sonde/digest.h"

#define PROFILE_VERSION 3
#define CPU_UNKNOWN UINT32_MAX

enum function_kind {
	FUNCTION_PLAIN,
	FUNCTION_SPIN,	    // busy-waiting in a threading or MPI runtime
	FUNCTION_OVERHEAD,  // the rest of such a runtime
	FUNCTION_UNSAMPLED, // stands for time that was counted, and has no samples
};

enum event_unit {
	EVENT_UNIT_COUNT,
	EVENT_UNIT_NS,
};

enum task_kind {
	TASK_KERNEL,
	TASK_TO_DEVICE,
	TASK_FROM_DEVICE,
	TASK_ON_DEVICE, // a copy that stays there
	TASK_FILL,
	TASK_MAP,
	TASK_UNMAP,
	TASK_MIGRATE,
	TASK_HOST_COPY,
	TASK_OTHER,
};

enum task_state {
	TASK_DONE,
	TASK_FAILED,	 // the device reported an error
	TASK_UNFINISHED, // it never ended, and starts and ends when it was queued
	TASK_TIMELESS,	 // it ended, and the driver gave no times
};

enum stream_state {
	STREAM_COMPLETE,
	STREAM_PARTIAL,
	STREAM_ABSENT, // it gave no data, and has no threads
};

#define STACK_NOT_SEEN "[stack not seen]"
#define EVENT_WAIT "wait-time"
#define EVENT_PREEMPTED "preempted-time"

// All zeros is empty.
struct profile {
	struct buf made; // the table points into one of these two
	struct mapped_file stored;
	const Pb__Profile *table;
	json_t *summary;
};

// False if the bytes are damaged, or of another version. The first takes them over.
bool profile_adopt(struct profile *profile, struct buf *bytes);
bool profile_map(struct profile *profile, const char *path);
void profile_deinit(struct profile *profile);

// Of its stored form, which begins with it.
struct digest profile_digest(const struct profile *profile);

static inline const char *profile_text(const struct profile *profile, uint32_t string)
{
	return (const char *)profile->table->strings.data + string;
}

// The module whose file holds a location's address.
static inline uint32_t profile_location_module(const struct profile *profile, uint32_t location)
{
	const Pb__Profile *table = profile->table;
	return table->n_location_module
		       ? table->location_module[location]
		       : table->function_module[table->location_function[location]];
}
