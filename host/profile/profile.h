// A finalized profile, checked so that every index in it can be followed.
#pragma once

#include "host/base/fs.h"
#include "host/base/json.h"
#include "proto/message.h"
#include "proto/profile.pb-c.h"

#define PROFILE_VERSION 1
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

static inline const char *profile_text(const struct profile *profile, uint32_t string)
{
	return (const char *)profile->table->strings.data + string;
}
