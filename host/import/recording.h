// What a perf.data says about itself: its events, its machine, and the build ids of its binaries.
// A file has that in sections, and a pipe in records.
#pragma once

#include "host/import/events.h"

// The optional sections that are of use here.
enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPUS = 7,
	FEATURE_CPU_NAME = 8,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_FOLDER = 24, // only its presence counts
};

// All zeros is empty. A text that the file lacks is NULL.
struct recording {
	struct recorded_events events;
	char *hostname, *release, *machine, *cpu_name;
	uint32_t cpus;
	struct str_vec command; // perf's own
	struct map build_ids;	// in hex, by the hash of the path
	char *kernel_build_id;
	uint64_t written_by_ns; // the date of the file; 0 for a pipe
	bool has_too_many_events;
};

void recording_deinit(struct recording *recording);

// For messages; NULL for a section that is of no use.
const char *feature_name(uint64_t feature);

// False if the section is damaged. What is sound of it is kept.
bool recording_take_feature(struct recording *recording, uint64_t feature, struct fields section);

// Takes one of perf's own records; those of no use are passed over. False if it is damaged.
bool recording_take_record(struct recording *recording, struct record record);

// NULL if it is unknown, or if several builds had that path.
const char *recording_build_id(const struct recording *recording, const char *path);

// An id of `len` bytes as hex; NULL if it is empty or all zeros.
char *build_id_text(const uint8_t *bytes, size_t len);
