#include "host/import/epilogue.h"

#include <inttypes.h>

#include "host/base/text.h"
#include "host/import/caveats.h"
#include "host/replay/imported.h"
#include "proto/message.h"
#include "sonde/clock.h"

#define LISTED_EVENTS 8

// Keys and values in turn.
PRINTF_LIKE(3, 4)
static void fact_add(struct str_vec *facts, const char *key, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	str_vec_add(facts, key);
	VEC_PUSH(facts, str_vformat(format, args));
	va_end(args);
}

static void machine_describe(const struct conversion *conversion, struct str_vec *facts)
{
	const struct recording *recording = &conversion->recording;
	const struct frames *frames = &conversion->frames;
	const char *arch =
		frames->arch && !frames->is_stand_in ? frames->arch->name : recording->machine;
	if (recording->hostname)
		fact_add(facts, "uname.nodename", "%s", recording->hostname);
	if (recording->release)
		fact_add(facts, "uname.release", "%s", recording->release);
	if (recording->cpu_name)
		fact_add(facts, "/proc/cpuinfo", "model name: %s", recording->cpu_name);
	if (recording->machine)
		fact_add(facts, "agent.arch", "%s", arch);
	fact_add(facts, "agent.cpus", "%u", recording->cpus);
}

static void kernel_describe(const struct mapped *mapped, struct str_vec *facts)
{
	SCOPED_BUF struct buf modules = { 0 };
	VEC_EACH(module, &mapped->modules)
		buf_format(&modules, "%" PRIx64 " %" PRIx64 " [%s]\n", module->start, module->end,
			   module->name);
	fact_add(facts, IMPORT_FACT_MODULES, "%s", buf_text(&modules));
	if (mapped->anchor)
		fact_add(facts, IMPORT_FACT_ANCHOR, "%" PRIx64 " %s", mapped->anchor_address,
			 mapped->anchor);
}

static void rate_put(struct buf *text, const struct recorded_event *event)
{
	if (event->time == EVENT_TIME_CLOCK)
		buf_format(text, "every %g ms", ns_to_s(recorded_event_interval_ns(event)) * 1000);
	else if (event->frequency)
		buf_format(text, "at %s Hz", text_count(event->frequency).text);
	else
		buf_format(text, "every %s", text_count(event->period).text);
}

static void events_describe(const struct recorded_events *events, struct str_vec *facts)
{
	SCOPED_BUF struct buf text = { 0 };
	SCOPED_BUF struct buf counts = { 0 };
	size_t sampled = 0;
	size_t listed = 0;
	VEC_EACH(event, &events->list)
		sampled += event->samples > 0;
	VEC_EACH(event, &events->list) {
		if (event->samples)
			buf_format(&counts, "%" PRIu64 " %.*s\n", event->samples,
				   (int)strcspn(event->name, "\n"), event->name);
		if (!event->samples || listed++ >= LISTED_EVENTS)
			continue;
		if (sampled > 1)
			buf_format(&text, "%s%s of ", listed > 1 ? ", " : "",
				   text_count(event->samples).text);
		buf_format(&text, "%s ", event->name);
		rate_put(&text, event);
	}
	if (sampled > LISTED_EVENTS)
		buf_format(&text, ", and %zu more events", sampled - LISTED_EVENTS);
	const struct recorded_event *timer = recorded_events_timer(events);
	fact_add(facts, IMPORT_FACT_SAMPLING, "%s", buf_text(&text));
	fact_add(facts, IMPORT_FACT_EVENTS, "%s", buf_text(&counts));
	fact_add(facts, IMPORT_FACT_TIME, "%s",
		 !timer				   ? "none"
		 : timer->time == EVENT_TIME_CLOCK ? "measured"
						   : "derived");
}

static void facts_gather(const struct conversion *conversion, struct str_vec *facts)
{
	SCOPED_BUF struct buf command = { 0 };
	VEC_EACH(word, &conversion->recording.command) {
		buf_put_text(&command, command.len ? " " : "");
		text_put_shell_word(&command, *word);
	}
	fact_add(facts, IMPORT_FACT_FILE, "%s", conversion->reader.name);
	fact_add(facts, IMPORT_FACT_COMMAND, "%s", buf_text(&command));
	fact_add(facts, IMPORT_FACT_LOST, "%" PRIu64, caveats_lost_samples(&conversion->tally));
	machine_describe(conversion, facts);
	kernel_describe(&conversion->mapped, facts);
	events_describe(&conversion->recording.events, facts);
}

// Each event is a group of its own, so that a hit's number is its event's place in the file.
struct planned {
	Pb__Group group;
	Pb__Event event, *events[1];
};

static Pb__Group *group_make(struct planned *planned, const struct recorded_event *event)
{
	*planned = (struct planned){ PB__GROUP__INIT, PB__EVENT__INIT, { &planned->event } };
	planned->group.pmu = pb_text("");
	planned->group.n_events = 1;
	planned->group.events = planned->events;
	planned->event.name = pb_text(event->name);
	planned->event.type = event->type;
	planned->event.config = event->config;
	if (event->has_hits && event->frequency)
		PB_SET(&planned->event, frequency, (uint32_t)MIN(event->frequency, UINT32_MAX));
	else if (event->has_hits)
		PB_SET(&planned->event, period, MAX(event->period, 1));
	return &planned->group;
}

static Pb__Plan plan_make(const struct conversion *conversion)
{
	const struct recorded_events *events = &conversion->recording.events;
	const struct recorded_event *timer = recorded_events_timer(events);
	const struct recorded_event *first = timer ? timer : events->list.at;
	Pb__Plan plan = PB__PLAN__INIT;
	plan.period_ns = timer ? recorded_event_interval_ns(timer) : 0;
	if (first) {
		plan.event_type = first->type;
		plan.event_config = first->config;
		PB_SET(&plan, sample_kernel, !first->excludes_kernel);
		PB_SET(&plan, sampler,
		       first->type == PERF_TYPE_SOFTWARE || first->type == PERF_TYPE_TRACEPOINT
			       ? PB__SAMPLER__SAMPLER_SW
			       : PB__SAMPLER__SAMPLER_HW);
	}
	PB_SET(&plan, monotonic_clock, true); // Begin's time is by the samples' clock
	PB_SET(&plan, call_chain, conversion->frames.has_callers);
	PB_SET(&plan, stack_bytes, conversion->frames.has_callers ? STACK_COPY_MAX_BYTES : 0);
	return plan;
}

static void begin_write(struct conversion *conversion)
{
	const struct recorded_events *events = &conversion->recording.events;
	SCOPED(str_vec_deinit) struct str_vec texts = { 0 };
	Pb__Begin begin = PB__BEGIN__INIT;
	Pb__Plan plan = plan_make(conversion);
	facts_gather(conversion, &texts);
	begin.n_facts = texts.len / 2;
	plan.n_groups = events->list.len;
	SCOPED_FREE Pb__Fact *facts = mem_zalloc(begin.n_facts, sizeof(*facts));
	SCOPED_FREE Pb__Fact **fact_list = mem_zalloc(begin.n_facts, sizeof(*fact_list));
	SCOPED_FREE struct planned *planned = mem_zalloc(plan.n_groups, sizeof(*planned));
	SCOPED_FREE Pb__Group **groups = mem_zalloc(plan.n_groups, sizeof(*groups));
	for (size_t i = 0; i < begin.n_facts; i++) {
		pb__fact__init(fact_list[i] = &facts[i]);
		facts[i].key = pb_text(texts.at[2 * i]);
		facts[i].value = pb_text(texts.at[2 * i + 1]);
	}
	for (size_t i = 0; i < plan.n_groups; i++)
		groups[i] = group_make(&planned[i], &events->list.at[i]);
	plan.groups = groups;
	begin.plan = &plan;
	begin.facts = fact_list;
	PB_SET(&begin, time_ns, conversion->tally.first_ns);
	WRITER_PUT(&conversion->writer, BEGIN, begin, &begin);
}

static void file_write(struct writer *writer, uint32_t id, const struct recorded_file *recorded)
{
	SCOPED_BUF struct buf build_id = { 0 };
	Pb__File file = PB__FILE__INIT;
	file.id = id;
	file.kind = recorded->kind;
	file.path = pb_text(recorded->path);
	PB_SET(&file, pid, recorded->pid);
	PB_SET(&file, size, recorded->size);
	PB_SET(&file, modified_ns, recorded->modified_ns);
	for (const char *hex = recorded->build_id; hex && *hex; hex += 2)
		VEC_PUSH(&build_id, (uint8_t)strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16));
	if (build_id.len)
		PB_SET(&file, build_id, pb_bytes(build_id.at, build_id.len));
	WRITER_PUT(writer, FILE, file, &file);
}

void epilogue_write(struct conversion *conversion)
{
	struct writer *writer = &conversion->writer;
	SCOPED(str_vec_deinit) struct str_vec warnings = { 0 };
	Pb__End end = PB__END__INIT;
	begin_write(conversion);
	for (size_t i = 0; i < conversion->mapped.files.len; i++)
		if (conversion->mapped.files.at[i].is_touched)
			file_write(writer, (uint32_t)i + 1, &conversion->mapped.files.at[i]);
	caveats_list(conversion, &warnings);
	VEC_EACH(warning, &warnings)
		WRITER_PUT(writer, WARNING, warning, pb_text(*warning));
	WRITER_PUT(writer, END, end, &end);
}
