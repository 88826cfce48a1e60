// A target's CPUs and PMUs, and what this user may do with them, as its facts describe them.
#pragma once

#include "host/pmu/cpuinfo.h"

#define CORE_KINDS_MAX 8

enum pmu_kind {
	PMU_CORE,
	PMU_UNCORE, // it counts for the whole machine, and takes no samples
	PMU_OTHER,
};

struct pmu {
	char *name;
	char *cpus;  // NULL for all
	char *files; // the start of the keys of its "format/" and "events/" facts
	uint32_t type;
	enum pmu_kind kind;
	// These are for a core's PMU.
	const struct family *family;
	const char *library_names; // libpfm4's, best first, with spaces between them
	unsigned counters;	   // general ones, without the watchdog's
};

struct machine {
	struct facts facts; // borrowed
	struct cpu_id id;
	size_t cpus, cores;
	bool smt, watchdog;
	bool may_see_kernel, may_see_cpus;
	VEC(struct pmu) pmus;
	size_t core_kinds; // so many of the first PMUs are those of cores; 0 with a `problem`
	char *problem;	   // why no hardware event can be counted, and the remedy; or NULL
};

void machine_init(struct machine *machine, struct facts facts);
void machine_deinit(struct machine *machine);

const struct pmu *machine_pmu(const struct machine *machine, const char *name);

// Whether `name` is the PMU's, or that of its kind, such as "uncore_imc".
bool pmu_answers_to(const struct pmu *pmu, const char *name);

// For people: "P-core", "E-core", or else its name.
const char *pmu_label(const struct pmu *pmu);

// The text of "events/NAME" or "format/NAME"; empty if there is none. The caller frees it.
char *pmu_file(const struct machine *machine, const struct pmu *pmu, const char *folder,
	       const char *name);
void pmu_list(const struct machine *machine, const struct pmu *pmu, const char *folder,
	      struct str_vec *names);
