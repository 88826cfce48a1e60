// Reading the facts that an agent reports about its target.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/vec.h"

#define CPUS_MAX 8192

// What a "probe.*" fact says, where it is not the text of another error.
#define PROBE_WORKS "works"
#define PROBE_DENIED "denied"
#define PROBE_UNSUPPORTED "unsupported"

#define FACTS_PMUS "/sys/bus/event_source/devices/"
#define FACTS_CPUS "/sys/devices/system/cpu/"
#define FACTS_PCI "/sys/bus/pci/devices/"
#define FACTS_DRM "/sys/class/drm/"
#define FACTS_ACCEL "/sys/class/accel/"
#define FACTS_OPENCL "/etc/OpenCL/vendors/"
#define FACTS_SYSCTL "/proc/sys/kernel/"

// What an agent's greeting holds besides the few facts that every plan needs.
enum survey_topic {
	SURVEY_PMUS = 1, // with the topology
	SURVEY_TRACEPOINTS = 2,
	SURVEY_SYSTEM = 4,     // for people: the OS, limits and folders
	SURVEY_FILES_ONLY = 8, // no event is opened, so the "probe.*" facts are missing
	SURVEY_GPUS = 16,      // and other accelerators, with their PMUs
};

#define SURVEY_EVERYTHING (SURVEY_PMUS | SURVEY_SYSTEM | SURVEY_GPUS)

// A view of a message's facts.
struct facts {
	Pb__Fact *const *at;
	size_t len;
};

// The caller frees the text; it is empty if the fact is absent.
char *facts_text(struct facts facts, const char *key);
// The same, without white space at its end, for a key in pieces.
PRINTF_LIKE(2, 3) char *facts_trimmed(struct facts facts, const char *key_format, ...);
int64_t facts_number(struct facts facts, const char *key, int64_t absent);
bool facts_probe_works(struct facts facts, const char *key);

// For each key that is `prefix`, a name and `suffix`, appends that name. It has no slash.
void facts_names(struct facts facts, const char *prefix, const char *suffix, struct str_vec *names);

// How much of a PMU's name is left without the number of its box, as in "uncore_imc_3".
size_t pmu_stem_len(const char *name);

// Appends the CPUs of a list such as "0-3,8"; false if it is malformed.
bool cpu_list_parse(const char *text, struct u32_vec *cpus);

// 0 if it is malformed.
size_t cpu_list_count(const char *text);
