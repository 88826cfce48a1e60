#include "host/import/records.h"

#include <sys/sysmacros.h>

#include "sonde/limits.h"

// Bits that older headers lack.
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define MISC_MMAP_BUILD_ID (1U << 14)

#define BRANCH_BYTES 24

#define HAS(event, field) (((event)->sample_type & PERF_SAMPLE_##field) != 0)

static uint64_t word_at(struct fields body, size_t index)
{
	fields_take_array(&body, index, sizeof(uint64_t));
	return fields_u64(&body);
}

static uint64_t word_from_end(struct fields body, size_t index)
{
	fields_take(&body, (uint64_t)body.in.left - (index + 1) * sizeof(uint64_t));
	return fields_u64(&body);
}

// All events of a file have their id in the same place.
static struct recorded_event *event_of(const struct recorded_events *events, struct record record)
{
	struct recorded_event *first = events->list.at;
	if (events->list.len <= 1 || !(HAS(first, IDENTIFIER) || HAS(first, ID)))
		return first;
	bool is_fixed = HAS(first, IDENTIFIER);
	size_t before = HAS(first, IP) + HAS(first, TID) + HAS(first, TIME) + HAS(first, ADDR);
	size_t after = HAS(first, STREAM_ID) + HAS(first, CPU);
	uint64_t id = record.type == PERF_RECORD_SAMPLE
			      ? word_at(record.body, is_fixed ? 0 : before)
			      : word_from_end(record.body, is_fixed ? 0 : after);
	return id ? recorded_events_find(events, id) : first;
}

uint64_t record_time_ns(const struct recorded_events *events, struct record record)
{
	const struct recorded_event *event = event_of(events, record);
	event = event ? event : events->list.at;
	if (!event || !HAS(event, TIME) || !event->has_sample_id)
		return 0;
	uint64_t time_ns =
		record.type == PERF_RECORD_SAMPLE
			? word_at(record.body,
				  HAS(event, IDENTIFIER) + HAS(event, IP) + HAS(event, TID))
			: word_from_end(record.body, HAS(event, ID) + HAS(event, STREAM_ID) +
							     HAS(event, CPU) +
							     HAS(event, IDENTIFIER));
	return time_ns == UINT64_MAX ? 0 : time_ns;
}

static size_t count_times_bytes(uint64_t format)
{
	return sizeof(uint64_t) * (!!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
				   !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static struct fields counts_take(struct fields *body, uint64_t format)
{
	size_t bytes =
		sizeof(uint64_t) * (1 + !!(format & PERF_FORMAT_ID) + !!(format & FORMAT_LOST));
	if (!(format & PERF_FORMAT_GROUP))
		return fields_take(body, bytes + count_times_bytes(format));
	uint64_t members = fields_u64(body);
	fields_take(body, count_times_bytes(format));
	return fields_take_array(body, members, bytes);
}

bool recorded_count_next(struct recorded_sample *sample, uint64_t *id, uint64_t *count)
{
	uint64_t format = sample->event->read_format;
	if (!sample->counts.in.left || !(format & PERF_FORMAT_GROUP) || !(format & PERF_FORMAT_ID))
		return false;
	*count = fields_u64(&sample->counts);
	*id = fields_u64(&sample->counts);
	fields_u64_if(&sample->counts, format & FORMAT_LOST);
	return true;
}

static void branches_take(struct fields *body, struct recorded_sample *sample)
{
	uint64_t type = sample->event->branch_type;
	uint64_t count = fields_u64(body);
	fields_u64_if(body, type & BRANCH_HW_INDEX);
	sample->branches = fields_take_array(body, count, BRANCH_BYTES);
	if (type & BRANCH_COUNTERS)
		fields_take_array(body, count, sizeof(uint64_t));
}

static void user_part_take(struct fields *body, struct recorded_sample *sample)
{
	const struct recorded_event *event = sample->event;
	uint64_t abi = fields_u64_if(body, HAS(event, REGS_USER));
	// An ABI of the future may put more after the registers, so the stack cannot be found.
	if (!abi || abi > PERF_SAMPLE_REGS_ABI_64)
		return;
	sample->word_bytes = abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
	sample->regs = fields_take_array(body, (uint64_t)__builtin_popcountll(event->register_mask),
					 sizeof(uint64_t));
	uint64_t room = fields_u64_if(body, HAS(event, STACK_USER));
	sample->stack = fields_take(body, room);
	uint64_t filled = fields_u64_if(body, room);
	sample->stack.in.left = (size_t)MIN(sample->stack.in.left, filled);
}

bool recorded_sample_parse(const struct recorded_events *events, struct record record,
			   struct recorded_sample *sample)
{
	struct recorded_event *event = event_of(events, record);
	struct fields *body = &record.body;
	if (!event)
		return false;
	*sample = (struct recorded_sample){ event, record.misc & PERF_RECORD_MISC_CPUMODE_MASK,
					    ID_UNKNOWN, ID_UNKNOWN, ID_UNKNOWN };
	fields_u64_if(body, HAS(event, IDENTIFIER));
	sample->ip = fields_u64_if(body, HAS(event, IP));
	if (HAS(event, TID)) {
		sample->pid = fields_u32(body);
		sample->tid = fields_u32(body);
	}
	sample->time_ns = fields_u64_if(body, HAS(event, TIME));
	fields_take_array(body, HAS(event, ADDR) + HAS(event, ID) + HAS(event, STREAM_ID),
			  sizeof(uint64_t));
	if (HAS(event, CPU)) {
		sample->cpu = fields_u32(body);
		fields_u32(body);
	}
	sample->period = HAS(event, PERIOD) ? fields_u64(body) : event->period;
	if (HAS(event, READ))
		sample->counts = counts_take(body, event->read_format);
	if (HAS(event, CALLCHAIN))
		sample->chain = fields_take_array(body, fields_u64(body), sizeof(uint64_t));
	if (HAS(event, RAW))
		fields_take(body, fields_u32(body));
	if (HAS(event, BRANCH_STACK))
		branches_take(body, sample);
	user_part_take(body, sample);
	return !body->in.failed;
}

void recorded_sample_trim(const struct recorded_events *events, struct record *record)
{
	struct recorded_sample sample;
	if (!recorded_sample_parse(events, *record, &sample) || !sample.stack.in.left)
		return;
	uint8_t *copy = (uint8_t *)sample.stack.in.at;
	size_t filled = sample.stack.in.left;
	uint64_t stated = record->body.swapped ? __builtin_bswap64(filled) : filled;
	memcpy(copy - sizeof(stated), &stated, sizeof(stated));
	memcpy(copy + filled, &stated, sizeof(stated));
	record->body.in.left = (size_t)(copy - record->body.in.at) + filled + sizeof(stated);
}

bool recorded_mapping_parse(struct record record, struct recorded_mapping *mapping)
{
	struct fields *body = &record.body;
	*mapping = (struct recorded_mapping){ .pid = fields_u32(body) };
	mapping->tid = fields_u32(body);
	mapping->start = fields_u64(body);
	uint64_t len = fields_u64(body);
	mapping->end = mapping->start + MIN(len, UINT64_MAX - mapping->start);
	mapping->offset = fields_u64(body);
	if (record.type == PERF_RECORD_MMAP2 && record.misc & MISC_MMAP_BUILD_ID) {
		size_t bytes = cursor_u8(&body->in);
		fields_take(body, 3);
		mapping->build_id = cursor_take(&body->in, BUILD_ID_FIELD_BYTES);
		mapping->build_id.left = MIN(mapping->build_id.left, bytes);
	} else if (record.type == PERF_RECORD_MMAP2) {
		uint32_t device_major = fields_u32(body);
		mapping->device = makedev(device_major, fields_u32(body));
		mapping->inode = fields_u64(body);
		mapping->generation = fields_u64(body);
	}
	fields_u64_if(body, record.type == PERF_RECORD_MMAP2); // protection and flags
	mapping->path = cursor_string(&body->in);
	return mapping->path && strlen(mapping->path) <= PATH_MAX_BYTES;
}
