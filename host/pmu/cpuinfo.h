// What the beginning of /proc/cpuinfo says about a target's first CPU.
#pragma once

#include "proto/facts.h"

enum vendor {
	VENDOR_OTHER,
	VENDOR_INTEL,
	VENDOR_AMD,
	VENDOR_ARM, // any implementer of that architecture
};

struct cpu_id {
	enum vendor vendor;
	// On Arm: the implementer, the part, and 0xVR for variant and revision.
	uint32_t family, model, stepping;
};

struct cpu_id cpuinfo_id(struct facts facts);

// The value of the first line "NAME : VALUE" of such a file, or NULL. The caller frees these.
char *cpuinfo_field(const char *text, const char *name);
char *cpuinfo_name(struct facts facts);

bool cpuinfo_has_flag(struct facts facts, const char *flag);
bool cpuinfo_shows_smt(struct facts facts);
