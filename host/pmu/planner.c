#include "host/pmu/planner.h"

#include <linux/perf_event.h>

#include "proto/message.h"

#define UNCORE_COUNTERS 4
#define COUNTER_BITS 24
#define MEMBERS_MAX 16
#define INTEL_LOAD_LATENCY 0x01cd

// A group that may take more events.
struct bin {
	Pb__Group *group;
	const struct pmu *pmu;
	enum bin_kind {
		BIN_COUNTERS,
		BIN_SLOTS,
		BIN_CLOSED,
	} kind;
	uint32_t needs[MEMBERS_MAX]; // for each counter that its events take, which ones will do
	size_t need_count;
};

struct packing {
	const struct machine *machine;
	VEC(struct bin) bins;
};

void planner_group_extend(Pb__Group *group, const struct event *event)
{
	Pb__Event *member = MEM_NEW(Pb__Event);
	pb__event__init(member);
	member->name = pb_text(str_dup(event->name));
	member->type = event->type;
	member->config = event->config;
	member->has_config1 = (member->config1 = event->config1) != 0;
	member->has_config2 = (member->config2 = event->config2) != 0;
	member->has_period = (member->period = event->period) != 0;
	member->has_precise = (member->precise = event->precise) != 0;
	member->has_exclude_user = member->exclude_user = event->exclude_user;
	member->has_exclude_kernel = member->exclude_kernel = event->exclude_kernel;
	member->has_data_access = member->data_access = event->data_access;
	group->events = mem_resize(group->events, group->n_events + 1, sizeof(*group->events));
	group->events[group->n_events++] = member;
}

Pb__Group *planner_group_create(const struct machine *machine, const struct event *event)
{
	const struct pmu *pmu = event->pmu;
	Pb__Group *group = MEM_NEW(Pb__Group);
	pb__group__init(group);
	group->pmu = pb_text(str_dup(pmu				   ? pmu->name
				     : event->type == PERF_TYPE_TRACEPOINT ? "tracepoint"
									   : "software"));
	if (pmu && pmu->cpus && (pmu->kind == PMU_UNCORE || machine->core_kinds > 1))
		PB_SET(group, cpus, pb_text(str_dup(pmu->cpus)));
	if (pmu && pmu->kind == PMU_UNCORE)
		PB_SET(group, uncore, true);
	planner_group_extend(group, event);
	return group;
}

static uint32_t generic_counters(enum vendor vendor, const struct event *event)
{
	uint32_t which = (uint32_t)event->config;
	// Intel's events of the memory system are bound to the first counters.
	if (event->type == PERF_TYPE_HW_CACHE)
		return vendor == VENDOR_INTEL ? 0xf : COUNTERS_GENERAL;
	if (which == PERF_COUNT_HW_CPU_CYCLES && (vendor == VENDOR_INTEL || vendor == VENDOR_ARM))
		return COUNTER_FIXED(1) | COUNTERS_GENERAL;
	if (which == PERF_COUNT_HW_INSTRUCTIONS && vendor == VENDOR_INTEL)
		return COUNTER_FIXED(0) | COUNTERS_GENERAL;
	if (which == PERF_COUNT_HW_REF_CPU_CYCLES && vendor == VENDOR_INTEL)
		return COUNTER_FIXED(2);
	return COUNTERS_GENERAL;
}

static uint32_t ruled_counters(const struct event *event)
{
	for (const struct family *family = event->pmu->family; family; family = family->base)
		for (const struct counter_rule *rule = family->rules; rule && rule->mask; rule++)
			if ((event->config & rule->mask) >= rule->first &&
			    (event->config & rule->mask) <= rule->last)
				return rule->counters;
	return COUNTERS_GENERAL;
}

static uint32_t counters_for(const struct machine *machine, const struct event *event)
{
	const struct pmu *pmu = event->pmu;
	if (pmu->kind == PMU_UNCORE)
		return (1U << UNCORE_COUNTERS) - 1;
	uint32_t counters = event->type == pmu->type ? ruled_counters(event)
						     : generic_counters(machine->id.vendor, event);
	return counters & (~COUNTERS_GENERAL | ((1U << pmu->counters) - 1));
}

// Finds a counter for one need, moving those of others if that helps.
static bool counter_assign(const struct bin *bin, size_t need, int *holders, uint32_t *tried)
{
	for (int counter = 0; counter < COUNTER_BITS; counter++) {
		if (!(bin->needs[need] >> counter & 1) || *tried >> counter & 1)
			continue;
		*tried |= 1U << counter;
		if (holders[counter] < 0 ||
		    counter_assign(bin, (size_t)holders[counter], holders, tried)) {
			holders[counter] = (int)need;
			return true;
		}
	}
	return false;
}

// Reserves the counters if all the bin's events can still have one each.
static bool bin_admits(struct bin *bin, uint32_t counters)
{
	struct bin trial = *bin;
	int holders[COUNTER_BITS];
	memset(holders, -1, sizeof(holders));
	if (bin->need_count + 2 > MEMBERS_MAX)
		return false;
	for (int copies = counters & COUNTER_PAIR ? 2 : 1; copies; copies--)
		trial.needs[trial.need_count++] = counters;
	for (size_t need = 0; need < trial.need_count; need++)
		if (!counter_assign(&trial, need, holders, &(uint32_t){ 0 }))
			return false;
	*bin = trial;
	return true;
}

static struct bin *bin_open(struct packing *packing, enum bin_kind kind, const struct event *leader)
{
	Pb__Group *group = planner_group_create(packing->machine, leader);
	group->has_unsplittable = group->unsplittable = kind != BIN_COUNTERS;
	VEC_PUSH(&packing->bins, { group, leader->pmu, kind });
	return &VEC_LAST(&packing->bins);
}

// The leader only counts, and sees what its member sees.
static struct err *led_bin_open(struct packing *packing, enum bin_kind kind, const char *alias,
				const struct event *member)
{
	struct event leader;
	TRY(event_from_terms(packing->machine, member->pmu, alias, &leader));
	SCOPED_FREE char *name = str_format("%s for %s", alias, member->name);
	leader.name = name;
	leader.exclude_user = member->exclude_user;
	leader.exclude_kernel = member->exclude_kernel;
	planner_group_extend(bin_open(packing, kind, &leader)->group, member);
	return NULL;
}

static struct err *slots_share_place(struct packing *packing, const struct event *event)
{
	for (size_t i = 0; i < packing->bins.len; i++) {
		struct bin *bin = &packing->bins.at[i];
		bool fits = bin->kind == BIN_SLOTS && bin->pmu == event->pmu;
		// The register has one field for each share.
		for (size_t j = 0; fits && j < bin->group->n_events; j++)
			fits = bin->group->events[j]->config != event->config &&
			       bin->group->events[j]->exclude_user == event->exclude_user &&
			       bin->group->events[j]->exclude_kernel == event->exclude_kernel;
		if (fits) {
			planner_group_extend(bin->group, event);
			return NULL;
		}
	}
	return led_bin_open(packing, BIN_SLOTS, "slots", event);
}

static bool needs_aux_leader(const struct machine *machine, const struct event *event)
{
	SCOPED_FREE char *aux = pmu_file(machine, event->pmu, "events", "mem-loads-aux");
	return *aux && event->data_access && (event->config & 0xffff) == INTEL_LOAD_LATENCY;
}

static struct err *event_place(struct packing *packing, const struct event *event)
{
	const struct machine *machine = packing->machine;
	if (event_is_slots_share(machine, event))
		return slots_share_place(packing, event);
	if (event->pmu && needs_aux_leader(machine, event))
		return led_bin_open(packing, BIN_CLOSED, "mem-loads-aux", event);
	// Software events need no counter, and a precise one may well be refused.
	if (!event->pmu || event->pmu->kind == PMU_OTHER || event->precise) {
		bin_open(packing, BIN_CLOSED, event);
		return NULL;
	}
	uint32_t counters = counters_for(machine, event);
	for (size_t i = 0; i < packing->bins.len; i++) {
		struct bin *bin = &packing->bins.at[i];
		if (bin->kind == BIN_COUNTERS && bin->pmu == event->pmu &&
		    bin_admits(bin, counters)) {
			planner_group_extend(bin->group, event);
			return NULL;
		}
	}
	bin_admits(bin_open(packing, BIN_COUNTERS, event), counters);
	return NULL;
}

struct err *planner_pack(const struct machine *machine, const struct events *events, Pb__Plan *plan)
{
	struct packing packing = { machine };
	struct err *err = NULL;
	if (events->len > PLAN_MAX_EVENTS)
		return err_new(ERR_USAGE,
			       "these are %zu events on all their PMUs, and sonde takes %d; "
			       "spread them over several runs",
			       events->len, PLAN_MAX_EVENTS);
	for (size_t i = 0; i < events->len; i++)
		if (event_is_slots(machine, &events->at[i]))
			bin_open(&packing, BIN_SLOTS, &events->at[i]);
	for (size_t i = 0; i < events->len && !err; i++)
		if (!event_is_slots(machine, &events->at[i]))
			err = event_place(&packing, &events->at[i]);
	plan->groups =
		mem_resize(plan->groups, plan->n_groups + packing.bins.len, sizeof(*plan->groups));
	for (size_t i = 0; i < packing.bins.len; i++)
		plan->groups[plan->n_groups++] = packing.bins.at[i].group;
	VEC_FREE(&packing.bins);
	return err;
}

static void groups_free(Pb__Group **groups, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pb__group__free_unpacked(groups[i], NULL);
	free(groups);
}

void plan_deinit(Pb__Plan *plan)
{
	groups_free(plan->groups, plan->n_groups);
	groups_free(plan->clocks, plan->n_clocks);
	if (plan->watch)
		pb__watch__free_unpacked(plan->watch, NULL);
	pb__plan__init(plan);
}
