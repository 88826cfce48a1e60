// libpfm4's tables, for the target's CPU rather than for this host's.
#include <perfmon/pfmlib.h>
#include <pthread.h>

#include "host/base/library.h"
#include "host/pmu/event.h"

#define PFM(function) LIBRARY_FUNCTION("libpfm.so.4", function)

#define INACTIVE_TOO "LIBPFM_ENCODE_INACTIVE"
// The bits of a selector that the kernel sets itself: rings, interrupt and enable.
#define X86_CONTROL_BITS UINT64_C(0x530000)
#define ARM_EVENT_BITS 0xffff

// A program that is launched here inherits the environment, so it is put back.
static void library_start(void)
{
	bool was_set = getenv(INACTIVE_TOO);
	setenv(INACTIVE_TOO, "1", 0);
	PFM(pfm_initialize)();
	if (!was_set)
		unsetenv(INACTIVE_TOO);
}

// The best of the PMU's tables that this build of the library has.
static bool table_find(const struct pmu *pmu, pfm_pmu_info_t *info)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	SCOPED(str_vec_deinit) struct str_vec wanted = { 0 };
	str_vec_split(&wanted, pmu->library_names, " ");
	for (size_t i = 0; i < wanted.len; i++) {
		pthread_once(&once, library_start);
		for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
			*info = (pfm_pmu_info_t){ .size = sizeof(*info) };
			if (PFM(pfm_get_pmu_info)(id, info) == PFM_SUCCESS &&
			    str_eq(info->name, wanted.at[i]))
				return true;
		}
	}
	return false;
}

bool event_from_library(const struct pmu *pmu, const char *name, struct event *event)
{
	pfm_pmu_info_t table;
	uint64_t codes[8] = { 0 };
	pfm_pmu_encode_arg_t request = { codes, .size = sizeof(request),
					 .count = ARRAY_LEN(codes) };
	if (!*name || strpbrk(name, ",/") || strstr(name, "::") || !table_find(pmu, &table))
		return false;
	SCOPED_FREE char *whole = str_format("%s::%s", table.name, name);
	if (PFM(pfm_get_os_event_encoding)(whole, PFM_PLM0 | PFM_PLM3, PFM_OS_NONE, &request) !=
	    PFM_SUCCESS)
		return false;
	*event = (struct event){
		.pmu = pmu,
		.type = pmu->type,
		.config = codes[0] &
			  (str_starts(table.name, "arm") ? ARM_EVENT_BITS : ~X86_CONTROL_BITS),
		.config1 = codes[1],
		.period = PERIOD_MISSES,
	};
	// Version 4.13 gives the general top-down events the code of the fixed one.
	if (strncasecmp(name, "TOPDOWN", 7) == 0 && !(event->config & 0xff) &&
	    (event->config != 0x400 || strcasestr(name, "BAD_SPEC")) && event->config < 0x8000)
		event->config |= 0xa4;
	return true;
}

static void variants_add(const pfm_event_info_t *event, struct str_vec *names)
{
	size_t before = names->len;
	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t variant = { .size = sizeof(variant) };
		if (PFM(pfm_get_event_attr_info)(event->idx, i, PFM_OS_NONE, &variant) ==
			    PFM_SUCCESS &&
		    variant.type == PFM_ATTR_UMASK)
			VEC_PUSH(names, str_format("%s.%s", event->name, variant.name));
	}
	if (names->len == before)
		str_vec_add(names, event->name);
}

void library_names(const struct pmu *pmu, struct str_vec *names)
{
	pfm_pmu_info_t table;
	if (!table_find(pmu, &table))
		return;
	for (int index = table.first_event; index != -1; index = PFM(pfm_get_event_next)(index)) {
		pfm_event_info_t event = { .size = sizeof(event) };
		if (PFM(pfm_get_event_info)(index, PFM_OS_NONE, &event) == PFM_SUCCESS)
			variants_add(&event, names);
	}
}
