// Names of generated code, from a perf map or a jitdump.
#pragma once

#include "host/binary/ranges.h"
#include "sonde/cursor.h"

struct jit_entry {
	uint64_t start, end;
	uint64_t time_ns; // from when it is there; 0 if unknown
	uint32_t order;	  // its index among the entries
	char *name;
};

// All zeros is empty.
struct jit_map {
	VEC(struct jit_entry) entries; // as the file has them
	struct owned_ranges ranges;
	uint64_t unreadable; // lines or records
};

// A process's code is read from one of these. A record cut off by the file's end is no fault: the
// runtime may have been writing it.
void jit_map_read_perf_map(struct jit_map *map, struct cursor text);
void jit_map_read_jitdump(struct jit_map *map, struct cursor dump);
void jit_map_deinit(struct jit_map *map);

// The code at an address at some time. `varies` says whether another time might give other code.
const struct jit_entry *jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time_ns,
				     bool *varies);
