// What a descriptor's fdinfo says of a GPU's client, by the kernel's "DRM client usage stats".
#pragma once

#include "sonde/vec.h"

#define FDINFO_NAME_BYTES 32 // a longer name's line is left out
#define FDINFO_PARTS_MAX 32

enum fdinfo_key {
	FDINFO_BUSY_NS,
	FDINFO_CYCLES,
	FDINFO_TOTAL_CYCLES,
	FDINFO_MAX_HZ,
	FDINFO_CAPACITY,
	FDINFO_SHARED_BYTES, // of buffers that another client or device may have too
	FDINFO_RESIDENT_BYTES,
	FDINFO_MEMORY_BYTES, // an older name for the above
	FDINFO_TOTAL_BYTES,
	FDINFO_KEYS,
};

// An engine, or a region of memory.
struct fdinfo_part {
	char name[FDINFO_NAME_BYTES];
	bool has[FDINFO_KEYS];
	uint64_t values[FDINFO_KEYS];
};

// All zeros is empty.
struct fdinfo {
	char driver[FDINFO_NAME_BYTES], slot[FDINFO_NAME_BYTES], client[FDINFO_NAME_BYTES];
	VEC(struct fdinfo_part) parts;
};

// Takes in the lines that it understands, over what was there.
void fdinfo_update(struct fdinfo *info, const char *text);
void fdinfo_deinit(struct fdinfo *info);

// What the client has in a region of memory. False if the part is no region.
bool fdinfo_region_bytes(const struct fdinfo_part *part, uint64_t *bytes);
