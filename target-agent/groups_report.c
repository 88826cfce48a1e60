// What the groups have counted, as a record.
#include "proto/message.h"
#include "sonde/clock.h"
#include "target-agent/groups.h"

struct part_message {
	Pb__Counts__Part part;
	uint32_t places[PART_MAX_MEMBERS];
};

static void message_fill(struct part_message *message, struct part *part)
{
	Pb__Counts__Part *out = &message->part;
	uint32_t type = part->members.at[0].attr.type;
	pb__counts__part__init(out);
	for (size_t i = 0; i < part->members.len; i++)
		message->places[i] = part->members.at[i].place;
	out->group = part->group;
	out->events = message->places;
	out->values = part->last.values;
	out->n_events = out->n_values = part->members.len;
	out->running_ns = part->last.running_ns;
	out->enabled_ns = part->clock ? part->clock->last.running_ns : part->last.enabled_ns;
	// Events are enabled and read one after another, so a clock runs a moment longer.
	if (part->clock && (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT ||
			    out->running_ns > out->enabled_ns - out->enabled_ns / 1000))
		out->enabled_ns = out->running_ns;
	if (part->problem)
		PB_SET(out, problem, pb_text(part->problem));
}

void groups_report(struct groups *groups, struct outbox *outbox)
{
	size_t count = groups->parts.len;
	SCOPED_FREE struct part_message *messages = mem_zalloc(count, sizeof(*messages));
	SCOPED_FREE Pb__Counts__Part **list = mem_zalloc(count, sizeof(void *));
	Pb__Counts counts = PB__COUNTS__INIT;
	Pb__Record record = PB__RECORD__INIT;
	counts.time_ns = clock_now_ns();
	counts.parts = list;
	for (size_t i = 0; i < count; i++)
		part_read(groups->parts.at[i]);
	for (size_t i = 0; i < count; i++) {
		if (groups->parts.at[i]->group == GROUP_OF_AGENT)
			continue;
		message_fill(&messages[i], groups->parts.at[i]);
		list[counts.n_parts++] = &messages[i].part;
	}
	record.body_case = PB__RECORD__BODY_COUNTS;
	record.counts = &counts;
	if (counts.n_parts && outbox)
		outbox_add(outbox, &record);
}
