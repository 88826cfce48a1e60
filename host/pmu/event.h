// Events as perf_event_open takes them, and the ways from a name to one.
#pragma once

#include "host/pmu/family.h"
#include "sonde/err.h"

struct event {
	char *name;	       // owned once the event is in a list
	const struct pmu *pmu; // NULL for the kernel's software events and tracepoints
	uint32_t type;
	uint64_t config, config1, config2;
	uint64_t period; // 0 to count only
	unsigned precise;
	bool exclude_user, exclude_kernel, data_access;
};

VEC_DECLARE(events, struct event);

void events_deinit(struct events *events);

// Appends a copy, named as event_name() does. A second event of that name only lends its period.
void events_add(struct events *events, const struct machine *machine, const char *name,
		struct event event);

// With its PMU where that is needed to tell it apart, as in "cpu_atom/cycles/". The caller frees
// it.
char *event_name(const struct machine *machine, const struct pmu *pmu, const char *name);

// From terms such as "event=0x3c,umask=1,edge", among which may be aliases of the PMU's.
MUST_USE struct err *event_from_terms(const struct machine *machine, const struct pmu *pmu,
				      const char *terms, struct event *event);

// From the kernel's names, such as "cycles" or "page-faults". `pmu` is a core's, or NULL for a
// software event. These two give false if there is no such event. They set a default period.
bool event_from_generic(const struct machine *machine, const struct pmu *pmu, const char *name,
			struct event *event);
void generic_names(const struct machine *machine, const struct pmu *pmu, struct str_vec *names);

// From the vendor's names, through libpfm4.
bool event_from_library(const struct pmu *pmu, const char *name, struct event *event);
void library_names(const struct pmu *pmu, struct str_vec *names);

// From a row of the PMU's family. It includes event_restrict().
MUST_USE struct err *event_from_definition(const struct machine *machine, const struct pmu *pmu,
					   const struct definition *row, struct event *event);

// Tracepoints, switches and migrations.
bool event_happens_in_kernel(const struct event *event);

// Narrows an event to what this user may see, or says why that would leave nothing.
MUST_USE struct err *event_restrict(const struct machine *machine, const char *name,
				    struct event *event);

// Intel's `slots`, and the shares of it that one register holds.
bool event_is_slots(const struct machine *machine, const struct event *event);
bool event_is_slots_share(const struct machine *machine, const struct event *event);
