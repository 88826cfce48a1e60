#include "host/pmu/needs.h"

#include <math.h>

#include "host/pmu/event_list.h"
#include "host/pmu/metrics.h"
#include "sonde/map.h"

// The hardware follows only some loads, and this counts those. IBS counts all operations, in
// steps of 16.
#define PERIOD_LOADS 2003
#define PERIOD_IBS 1000003

static const struct controller {
	const char *pmu, *read, *write;
} controllers[] = {
	{ "uncore_imc", "cas_count_read", "cas_count_write" },
	{ "uncore_imc", "data_reads", "data_writes" },
	{ "uncore_imc_free_running", "data_read", "data_write" },
	{ "amd_umc", "event=0x0a,rdwrmask=1", "event=0x0a,rdwrmask=2" },
};

struct planning {
	bool sampled;
	struct map verdicts; // by PMU and row: an enum lack, plus one
};

// While planning, an event has no value: all that matters is whether it can have one.
static struct reading plannable(struct gauge *gauge, struct gauge_use use)
{
	struct planning *planning = gauge->context;
	struct map_slot *verdict =
		map_claim(&planning->verdicts, (uintptr_t)use.pmu, (uintptr_t)use.event);
	if (!verdict->value) {
		struct event event;
		SCOPED(err_release)
		struct err *err = event_from_definition(gauge->machine, use.pmu, use.event, &event);
		verdict->value =
			1 + (err || (planning->sampled && !event.period) ? LACK_EVENT : LACK_NONE);
	}
	return (struct reading){ NAN, 1, (enum lack)(verdict->value - 1) };
}

static bool is_used(const struct gauge *gauge, const struct pmu *pmu, const struct definition *row)
{
	for (size_t i = 0; i < gauge->used.len; i++)
		if (gauge->used.at[i].pmu == pmu && gauge->used.at[i].event == row)
			return true;
	return false;
}

static void kind_add(struct gauge *gauge, size_t kind, const char *symbols, double stretch,
		     struct events *events)
{
	const struct pmu *pmu = &gauge->machine->pmus.at[kind];
	struct measures measures = { 0 };
	struct definitions rows = { 0 };
	gauge->unused_kinds = ~(1U << kind);
	metrics_measure(gauge, symbols, &measures);
	family_events(pmu->family, &rows);
	for (size_t i = 0; i < rows.len; i++) {
		struct event event;
		if (!is_used(gauge, pmu, rows.at[i]))
			continue;
		err_destroy(event_from_definition(gauge->machine, pmu, rows.at[i], &event));
		event.period = stretch > 0 ? period_stretch(event.period, stretch) : 0;
		events_add(events, gauge->machine, rows.at[i]->event, event);
	}
	VEC_FREE(&rows);
	VEC_FREE(&measures);
}

void needs_of_metrics(const struct machine *machine, const char *symbols, double stretch,
		      struct events *events)
{
	struct planning planning = { .sampled = stretch > 0 };
	SCOPED(gauge_deinit) struct gauge gauge = { machine, plannable, &planning };
	for (size_t kind = 0; kind < machine->core_kinds; kind++)
		kind_add(&gauge, kind, symbols, stretch, events);
	map_deinit(&planning.verdicts);
}

void needs_of_software(const struct machine *machine, const char *name, double stretch,
		       struct events *events)
{
	struct event event;
	if (!event_from_generic(machine, NULL, name, &event))
		return;
	SCOPED(err_release) struct err *refusal = event_restrict(machine, name, &event);
	event.period = stretch > 0 ? period_stretch(event.period, stretch) : 0;
	event.data_access = event.period != 0;
	if (!refusal)
		events_add(events, machine, name, event);
}

struct err *needs_of_bandwidth(const struct machine *machine, struct events *events)
{
	size_t before = events->len;
	for (size_t row = 0; row < ARRAY_LEN(controllers) && events->len == before; row++) {
		const struct controller *controller = &controllers[row];
		for (size_t i = 0; i < machine->pmus.len; i++) {
			const struct pmu *pmu = &machine->pmus.at[i];
			struct event read;
			struct event write;
			if (pmu->kind != PMU_UNCORE || !pmu_answers_to(pmu, controller->pmu))
				continue;
			SCOPED(err_release)
			struct err *no_read =
				event_from_terms(machine, pmu, controller->read, &read);
			SCOPED(err_release)
			struct err *no_write =
				event_from_terms(machine, pmu, controller->write, &write);
			if (no_read || no_write)
				break;
			TRY(event_restrict(machine, "the memory controller", &read));
			events_add(events, machine, controller->read, read);
			events_add(events, machine, controller->write, write);
		}
	}
	if (events->len > before)
		return NULL;
	if (machine->problem)
		return err_new(ERR_FAILED, "%s", machine->problem);
	return err_new(ERR_FAILED, "the target's kernel offers no memory controller that sonde "
				   "knows; use bare metal, and on AMD load the module amd_uncore");
}

struct err *needs_of_loads(const struct machine *machine, double stretch, struct events *events)
{
	const struct pmu *ibs = machine_pmu(machine, "ibs_op");
	size_t before = events->len;
	struct event event;
	if (machine->problem)
		return err_new(ERR_FAILED, "%s", machine->problem);
	for (size_t kind = 0; kind < machine->core_kinds; kind++) {
		const struct pmu *pmu = &machine->pmus.at[kind];
		SCOPED(err_release)
		struct err *absent = event_from_terms(machine, pmu, "mem-loads", &event);
		SCOPED_FREE char *precision = pmu_file(machine, pmu, "caps", "max_precise");
		if (absent || str_eq(precision, "0"))
			continue;
		event.period = period_stretch(PERIOD_LOADS, stretch);
		event.precise = 2;
		event.data_access = true;
		TRY(event_restrict(machine, "mem-loads", &event));
		events_add(events, machine, "mem-loads", event);
	}
	if (events->len == before && ibs) {
		SCOPED(err_release)
		struct err *by_cycles = event_from_terms(machine, ibs, "cnt_ctl=1", &event);
		event.period = (period_stretch(PERIOD_IBS, stretch) + 15) / 16 * 16;
		event.data_access = true;
		TRY(event_restrict(machine, "AMD's IBS", &event));
		events_add(events, machine, by_cycles ? "cnt_ctl=0" : "cnt_ctl=1", event);
	}
	if (events->len > before)
		return NULL;
	return err_new(ERR_FAILED,
		       "the target has neither PEBS nor IBS, which sample loads; use an "
		       "Intel or AMD CPU outside a virtual machine");
}
