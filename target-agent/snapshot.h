// The names and code of the processes that are there when an attach begins. One may be gone by the
// time that its first sample is read. Once taken it does not change, so any thread may read it.
#pragma once

#include "sonde/map.h"
#include "target-agent/family.h"

VEC_DECLARE(mapping_vec, struct mapping);

struct snapshot_process {
	char *name;
	const struct mapping_vec *code; // shared by those that have the same
	bool is_first;			// of those
};

// All zeros is empty.
struct snapshot {
	struct map processes, layouts, paths;
};

void snapshot_take(struct snapshot *snapshot, struct family *family);
void snapshot_deinit(struct snapshot *snapshot);

// NULL if it has none.
static inline const struct snapshot_process *snapshot_find(const struct snapshot *snapshot,
							   uint32_t pid)
{
	return map_get_pointer(&snapshot->processes, pid, 0);
}
