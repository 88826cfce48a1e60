#include "host/pmu/event.h"

#include <linux/perf_event.h>

#include "host/pmu/rights.h"

#define INTEL_ANY_THREAD (UINT64_C(1) << 21)
#define INTEL_SLOTS 0x400

void events_deinit(struct events *events)
{
	for (size_t i = 0; i < events->len; i++)
		free(events->at[i].name);
	VEC_FREE(events);
}

char *event_name(const struct machine *machine, const struct pmu *pmu, const char *name)
{
	bool plain =
		!pmu || strchr(name, '/') || (pmu->kind == PMU_CORE && machine->core_kinds == 1);
	return plain ? str_dup(name) : str_format("%s/%s/", pmu->name, name);
}

void events_add(struct events *events, const struct machine *machine, const char *name,
		struct event event)
{
	event.name = event_name(machine, event.pmu, name);
	for (size_t i = 0; i < events->len; i++) {
		if (str_eq(events->at[i].name, event.name)) {
			events->at[i].period = event.period ? event.period : events->at[i].period;
			free(event.name);
			return;
		}
	}
	VEC_PUSH(events, event);
}

static bool is_intel_core(const struct machine *machine, const struct event *event)
{
	return machine->id.vendor == VENDOR_INTEL && event->pmu && event->pmu->kind == PMU_CORE &&
	       event->type == event->pmu->type;
}

bool event_is_slots(const struct machine *machine, const struct event *event)
{
	return is_intel_core(machine, event) && event->config == INTEL_SLOTS;
}

bool event_is_slots_share(const struct machine *machine, const struct event *event)
{
	return is_intel_core(machine, event) && (event->config & ~UINT64_C(0x700)) == 0x8000;
}

struct err *event_from_definition(const struct machine *machine, const struct pmu *pmu,
				  const struct definition *row, struct event *event)
{
	if (!event_from_generic(machine, pmu, row->text, event)) {
		SCOPED(err_release)
		struct err *err = event_from_terms(machine, pmu, row->text, event);
		if (err)
			return err_new(ERR_FAILED,
				       "the target's kernel does not offer the event %s; a newer "
				       "one may, outside a virtual machine",
				       row->event);
	}
	event->period = row->period;
	return event_restrict(machine, row->event, event);
}

bool event_happens_in_kernel(const struct event *event)
{
	return event->type == PERF_TYPE_TRACEPOINT ||
	       (event->type == PERF_TYPE_SOFTWARE &&
		(event->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		 event->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

struct err *event_restrict(const struct machine *machine, const char *name, struct event *event)
{
	bool own_pmu = event->pmu && event->pmu->kind != PMU_CORE;
	bool needs_cpus = (own_pmu && (event->pmu->kind == PMU_UNCORE || event->data_access)) ||
			  (is_intel_core(machine, event) && event->config & INTEL_ANY_THREAD);
	bool needs_kernel = event_happens_in_kernel(event) || event->exclude_user || own_pmu;
	if (needs_cpus ? !machine->may_see_cpus : needs_kernel && !machine->may_see_kernel) {
		SCOPED_FREE char *remedy = rights_remedy(machine->facts, !needs_cpus);
		return err_new(ERR_FAILED, "%s counts %s, which this user may not see; %s", name,
			       needs_cpus ? "for whole CPUs" : "in the kernel", remedy);
	}
	event->exclude_kernel |= !machine->may_see_kernel && !own_pmu;
	return NULL;
}
