// Names of one process's generated code, from its perf map and its jitdump, by address and time.
#pragma once

#include "host/binary/ranges.h"
#include "sonde/cursor.h"
#include "sonde/map.h"

// A piece of a file was written between two times. All zeros is "at some time".
struct written {
	uint64_t after_ns, before_ns;
};

struct jit_entry {
	uint64_t start, end;
	uint64_t time_ns;     // from when it is taken to be there; 0 if unknown
	uint64_t earliest_ns; // from when it may have been written
	uint32_t order;	      // as in its file, and unique among a map and its ancestors
	char *name;
};

struct jit_table {
	VEC(struct jit_entry) entries; // once finished, by their extent and then their time
	struct owned_ranges extents;   // owned by a place in `firsts`
	struct u32_vec firsts;	       // the first entry of each extent, and then the end
	uint64_t last_ns;
};

// All zeros is empty.
struct jit_map {
	struct jit_table dump, lines;
	struct map by_index;	      // the dump's names, until it is finished
	const struct jit_map *parent; // whose code the process has inherited, or NULL
	uint64_t forked_ns;	      // 0 if that was before the collection
	uint64_t unreadable;	      // lines or records
	bool is_cut;		      // the dump ends within a record
};

// These add a file, or its next piece.
void jit_map_read_perf_map(struct jit_map *map, struct cursor text, struct written written);
void jit_map_read_jitdump(struct jit_map *map, struct cursor dump, struct written written);

// Call it once, before any search. `entries` counts those of all maps that may be related.
void jit_map_finish(struct jit_map *map, uint32_t *entries);
void jit_map_deinit(struct jit_map *map);

// The code at an address at some time. `varies` says whether another time might give other code.
const struct jit_entry *jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time_ns,
				     bool *varies);
