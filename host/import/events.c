#include "host/import/events.h"

#include <inttypes.h>

#include "sonde/clock.h"

// An event has an id for each CPU and thread that it was opened on.
#define IDS_MAX (1U << 22)
#define PMU_SHIFT 32 // on a hybrid machine, a generic event has its PMU in the upper half

// Places among perf_event_attr's bit fields.
enum flag {
	FLAG_INHERIT = 1,
	FLAG_EXCLUDE_USER = 4,
	FLAG_EXCLUDE_KERNEL = 5,
	FLAG_FREQ = 10,
	FLAG_SAMPLE_ID_ALL = 18,
	FLAG_COMM_EXEC = 24,
	FLAG_USE_CLOCKID = 25,
};

void recorded_events_deinit(struct recorded_events *events)
{
	VEC_EACH(event, &events->list)
		free(event->name);
	VEC_FREE(&events->list);
	map_deinit(&events->by_id);
}

// A big-endian compiler fills bit fields from the top.
static bool flag_is_set(struct fields attr, uint64_t flags, enum flag flag)
{
	return flags >> (fields_are_big_endian(attr) ? 63 - flag : flag) & 1;
}

// What an older, shorter attr lacks reads as 0.
static struct recorded_event attr_parse(struct fields attr)
{
	struct recorded_event event = { .type = fields_u32(&attr) };
	fields_u32(&attr);
	event.config = fields_u64(&attr);
	uint64_t rate = fields_u64(&attr);
	event.sample_type = fields_u64(&attr);
	event.read_format = fields_u64(&attr);
	uint64_t flags = fields_u64(&attr);
	fields_take(&attr, 3 * sizeof(uint64_t)); // wakeup, bp_type, config1, config2
	event.branch_type = fields_u64(&attr);
	event.register_mask = fields_u64(&attr);
	fields_u32(&attr); // the size of stack copies
	event.has_monotonic_clock =
		fields_u32(&attr) == CLOCK_MONOTONIC && flag_is_set(attr, flags, FLAG_USE_CLOCKID);
	*(flag_is_set(attr, flags, FLAG_FREQ) ? &event.frequency : &event.period) = rate;
	event.excludes_user = flag_is_set(attr, flags, FLAG_EXCLUDE_USER);
	event.excludes_kernel = flag_is_set(attr, flags, FLAG_EXCLUDE_KERNEL);
	event.is_inherited = flag_is_set(attr, flags, FLAG_INHERIT);
	event.has_sample_id = flag_is_set(attr, flags, FLAG_SAMPLE_ID_ALL);
	event.marks_exec = flag_is_set(attr, flags, FLAG_COMM_EXEC);
	return event;
}

bool recorded_events_add(struct recorded_events *events, struct fields attr, struct fields ids)
{
	if (events->list.len >= RECORDED_EVENTS_MAX ||
	    events->by_id.len + ids.in.left / sizeof(uint64_t) > IDS_MAX)
		return false;
	VEC_PUSH(&events->list, attr_parse(attr));
	while (ids.in.left >= sizeof(uint64_t))
		map_claim(&events->by_id, fields_u64(&ids), 0)->value = events->list.len;
	return true;
}

struct recorded_event *recorded_events_find(const struct recorded_events *events, uint64_t id)
{
	uint64_t place = map_get(&events->by_id, id, 0);
	return place ? &events->list.at[place - 1] : NULL;
}

static char *name_make(const struct recorded_event *event)
{
	static const char *const hardware[] = {
		"cycles",
		"instructions",
		"cache-references",
		"cache-misses",
		"branches",
		"branch-misses",
		"bus-cycles",
		"stalled-cycles-frontend",
		"stalled-cycles-backend",
		"ref-cycles",
	};
	static const char *const software[] = {
		"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
		"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
		"emulation-faults", "dummy",
	};
	const char *mode = event->excludes_kernel ? ":u" : event->excludes_user ? ":k" : "";
	uint32_t generic = (uint32_t)event->config;
	if (event->type == PERF_TYPE_HARDWARE && generic < ARRAY_LEN(hardware))
		return event->config >> PMU_SHIFT
			       ? str_format("pmu%" PRIu64 "/%s%s/", event->config >> PMU_SHIFT,
					    hardware[generic], mode)
			       : str_format("%s%s", hardware[generic], mode);
	if (event->type == PERF_TYPE_SOFTWARE && event->config < ARRAY_LEN(software))
		return str_format("%s%s", software[event->config], mode);
	if (event->type == PERF_TYPE_RAW)
		return str_format("r%" PRIx64 "%s", event->config, mode);
	return str_format("pmu%u/config=0x%" PRIx64 "%s/", event->type, event->config, mode);
}

// Reports choose an event by its name.
static void name_settle(struct recorded_events *events, size_t place)
{
	struct recorded_event *event = &events->list.at[place];
	if (!event->name || !*event->name)
		str_replace(&event->name, name_make(event));
	for (size_t i = 0; i < place; i++)
		if (str_eq(events->list.at[i].name, event->name))
			str_replace(&event->name, str_format("%s#%zu", event->name, place + 1));
}

static bool counts_cycles(const struct recorded_event *event)
{
	if (event->type == PERF_TYPE_HARDWARE)
		return (uint32_t)event->config == PERF_COUNT_HW_CPU_CYCLES ||
		       (uint32_t)event->config == PERF_COUNT_HW_REF_CPU_CYCLES;
	// As in "armv8_cortex_a53/cpu_cycles/".
	const char *slash = strchr(event->name, '/');
	SCOPED_FREE char *inner = slash ? str_from(slash + 1, strcspn(slash + 1, "/:,")) : NULL;
	return inner && (str_eq(inner, "cycles") || str_eq(inner, "cpu-cycles") ||
			 str_eq(inner, "cpu_cycles"));
}

static enum event_time time_offered(const struct recorded_event *event)
{
	if (event->type == PERF_TYPE_SOFTWARE && event->config <= PERF_COUNT_SW_TASK_CLOCK)
		return EVENT_TIME_CLOCK;
	return event->frequency && counts_cycles(event) ? EVENT_TIME_DERIVED : EVENT_TIME_NONE;
}

// Whether no moment can be seen by both: they watch different modes, or different kinds of core.
static bool are_disjoint(const struct recorded_event *a, const struct recorded_event *b)
{
	if ((a->excludes_user && b->excludes_kernel) || (a->excludes_kernel && b->excludes_user))
		return true;
	if (a->type == PERF_TYPE_HARDWARE && b->type == PERF_TYPE_HARDWARE)
		return a->config >> PMU_SHIFT && b->config >> PMU_SHIFT &&
		       a->config >> PMU_SHIFT != b->config >> PMU_SHIFT;
	return a->type != b->type && a->type >= PERF_TYPE_RAW && b->type >= PERF_TYPE_RAW;
}

// No time may be counted twice, and measured time is not mixed with derived time.
static void time_offer(struct recorded_events *events, struct recorded_event *event)
{
	enum event_time time = time_offered(event);
	VEC_EACH(other, &events->list)
		if (other->time && (other->time != time || !are_disjoint(event, other)))
			return;
	event->time = time;
}

void recorded_events_settle(struct recorded_events *events)
{
	for (size_t i = events->settled; i < events->list.len; i++)
		name_settle(events, i);
	for (enum event_time time = EVENT_TIME_CLOCK; time <= EVENT_TIME_DERIVED; time++)
		for (size_t i = events->settled; i < events->list.len; i++)
			if (time_offered(&events->list.at[i]) == time)
				time_offer(events, &events->list.at[i]);
	events->settled = events->list.len;
}

const struct recorded_event *recorded_events_timer(const struct recorded_events *events)
{
	const struct recorded_event *timer = NULL;
	VEC_EACH(event, &events->list)
		if (event->time && (!timer || event->samples > timer->samples))
			timer = event;
	return timer;
}

uint64_t recorded_event_interval_ns(const struct recorded_event *event)
{
	return event->frequency ? NS_PER_S / event->frequency : event->period;
}
