#include "host/import/recording.h"

#include "host/base/text.h"
#include "sonde/digest.h"
#include "sonde/limits.h"

#define TEXT_MAX_BYTES 200
#define COMMAND_MAX_WORDS 256
#define MISC_BUILD_ID_SIZE (1U << 15)
#define EVENT_UPDATE_NAME 2

void recording_deinit(struct recording *recording)
{
	recorded_events_deinit(&recording->events);
	free(recording->hostname);
	free(recording->release);
	free(recording->machine);
	free(recording->cpu_name);
	free(recording->kernel_build_id);
	str_vec_deinit(&recording->command);
	map_deinit_owning(&recording->build_ids);
}

const char *feature_name(uint64_t feature)
{
	static const char *const names[] = {
		[FEATURE_BUILD_ID] = "build ids",
		[FEATURE_HOSTNAME] = "host name",
		[FEATURE_OS_RELEASE] = "kernel version",
		[FEATURE_ARCH] = "architecture",
		[FEATURE_CPUS] = "CPU count",
		[FEATURE_CPU_NAME] = "CPU name",
		[FEATURE_COMMAND_LINE] = "command line",
		[FEATURE_EVENT_NAMES] = "event names",
	};
	return feature < ARRAY_LEN(names) ? names[feature] : NULL;
}

char *build_id_text(const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len && len >= 2; i++)
		if (bytes[i])
			return text_hex(bytes, len);
	return NULL;
}

// Older versions of perf fill a shorter id up with zeros, and do not say how long it is.
static size_t build_id_length(const uint8_t *bytes)
{
	size_t len = BUILD_ID_FIELD_BYTES;
	while (len && !memcmp(bytes + len - 4, "\0\0\0", 4))
		len -= 4;
	return len;
}

static bool build_id_take(struct recording *recording, struct record record)
{
	fields_u32(&record.body);
	const uint8_t *bytes = fields_take(&record.body, BUILD_ID_FIELD_BYTES + 4).in.at;
	if (record.body.in.failed)
		return false;
	unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	SCOPED_FREE char *path = fields_text(record.body, PATH_MAX_BYTES);
	SCOPED_FREE char *id = build_id_text(
		bytes, record.misc & MISC_BUILD_ID_SIZE
			       ? MIN(bytes[BUILD_ID_FIELD_BYTES], BUILD_ID_FIELD_BYTES)
			       : build_id_length(bytes));
	if (!id || mode > PERF_RECORD_MISC_USER || recording->build_ids.len >= FILES_MAX)
		return true;
	if (str_starts(path, KERNEL_PATH) ||
	    (mode == PERF_RECORD_MISC_KERNEL && str_starts(path_base(path), "vmlinux"))) {
		str_replace(&recording->kernel_build_id, MEM_TAKE(id));
		return true;
	}
	XXH128_hash_t hash = XXH3_128bits(path, strlen(path));
	struct map_slot *slot = map_claim(&recording->build_ids, hash.high64, hash.low64);
	if (!slot->pointer)
		slot->pointer = MEM_TAKE(id);
	else if (!str_eq(slot->pointer, id))
		*(char *)slot->pointer = 0;
	return true;
}

const char *recording_build_id(const struct recording *recording, const char *path)
{
	XXH128_hash_t hash = XXH3_128bits(path, strlen(path));
	const char *id = map_get_pointer(&recording->build_ids, hash.high64, hash.low64);
	return id && *id ? id : NULL;
}

static bool build_ids_take(struct recording *recording, struct fields section)
{
	while (section.in.left) {
		struct record record;
		size_t bytes = record_header_read(&section, &record);
		record.body = fields_take(&section, bytes - MIN(bytes, RECORD_HEADER_BYTES));
		if (!build_id_take(recording, record))
			return false;
	}
	return true;
}

static bool text_take(struct fields *section, size_t most, char **slot)
{
	struct fields text = fields_take(section, fields_u32(section));
	if (!section->in.failed)
		str_replace(slot, fields_text(text, most));
	return !section->in.failed;
}

static bool command_take(struct recording *recording, struct fields section)
{
	uint32_t words = fields_u32(&section);
	str_vec_deinit(&recording->command);
	for (uint32_t i = 0; i < MIN(words, COMMAND_MAX_WORDS); i++) {
		char *word = NULL;
		if (!text_take(&section, PATH_MAX_BYTES, &word))
			break;
		VEC_PUSH(&recording->command, word);
	}
	return !section.in.failed;
}

// A name is fixed once samples have been filed under it.
static void event_name(struct recorded_events *events, struct recorded_event *event,
		       struct fields name)
{
	if (event && (size_t)(event - events->list.at) >= events->settled && name.in.left)
		str_replace(&event->name, fields_text(name, EVENT_NAME_MAX_BYTES));
}

static bool event_names_take(struct recorded_events *events, struct fields section)
{
	uint32_t count = fields_u32(&section);
	uint32_t attr_bytes = fields_u32(&section);
	for (size_t i = 0; i < count && !section.in.failed; i++) {
		fields_take(&section, attr_bytes);
		uint32_t id_count = fields_u32(&section);
		struct fields name = fields_take(&section, fields_u32(&section));
		struct fields ids = fields_take_array(&section, id_count, sizeof(uint64_t));
		struct recorded_event *event = recorded_events_find(events, fields_u64(&ids));
		if (!event && count == events->list.len)
			event = &events->list.at[i];
		if (!section.in.failed)
			event_name(events, event, name);
	}
	return !section.in.failed;
}

bool recording_take_feature(struct recording *recording, uint64_t feature, struct fields section)
{
	switch (feature) {
	case FEATURE_BUILD_ID:
		return build_ids_take(recording, section);
	case FEATURE_HOSTNAME:
		return text_take(&section, TEXT_MAX_BYTES, &recording->hostname);
	case FEATURE_OS_RELEASE:
		return text_take(&section, TEXT_MAX_BYTES, &recording->release);
	case FEATURE_ARCH:
		return text_take(&section, TEXT_MAX_BYTES, &recording->machine);
	case FEATURE_CPU_NAME:
		return text_take(&section, TEXT_MAX_BYTES, &recording->cpu_name);
	case FEATURE_CPUS:
		fields_u32(&section); // those that exist come before those that are online
		recording->cpus = fields_u32(&section);
		return !section.in.failed;
	case FEATURE_COMMAND_LINE:
		return command_take(recording, section);
	case FEATURE_EVENT_NAMES:
		return event_names_take(&recording->events, section);
	default:
		return true;
	}
}

static bool attr_take(struct recording *recording, struct fields body)
{
	struct fields head = body;
	fields_u32(&head);
	uint32_t bytes = fields_u32(&head);
	struct fields attr = fields_take(&body, MAX(bytes, PERF_ATTR_SIZE_VER0));
	if (body.in.failed)
		return false;
	recording->has_too_many_events |= !recorded_events_add(&recording->events, attr, body);
	return true;
}

// The oldest pipes name events by their config.
static void event_type_take(struct recorded_events *events, struct fields body)
{
	uint64_t config = fields_u64(&body);
	VEC_EACH(event, &events->list)
		if (event->type == PERF_TYPE_TRACEPOINT && event->config == config)
			event_name(events, event, body);
}

bool recording_take_record(struct recording *recording, struct record record)
{
	struct recorded_events *events = &recording->events;
	uint64_t first;
	switch (record.type) {
	case RECORD_ATTR:
		return attr_take(recording, record.body);
	case RECORD_BUILD_ID:
		return build_id_take(recording, record);
	case RECORD_FEATURE:
		first = fields_u64(&record.body);
		return recording_take_feature(recording, first, record.body);
	case RECORD_EVENT_TYPE:
		event_type_take(events, record.body);
		return true;
	case RECORD_EVENT_UPDATE:
		if (fields_u64(&record.body) == EVENT_UPDATE_NAME) {
			first = fields_u64(&record.body);
			event_name(events, recorded_events_find(events, first), record.body);
		}
		return true;
	default:
		return true;
	}
}
