#include "host/profile/grouping.h"

#include <inttypes.h>
#include <strings.h>

#include "host/base/nearest.h"

#define UNKNOWN "[unknown]"

static const struct {
	const char *name, *title;
	const char *none; // the label where there is no value, if not UNKNOWN
} groupings[GROUPING_COUNT] = {
	[GROUP_FUNCTION] = { "function", "Function" },
	[GROUP_MODULE] = { "module", "Module" },
	[GROUP_SOURCE_FILE] = { "source-file", "Source File" },
	[GROUP_SOURCE_LINE] = { "source-line", "Source Line" },
	[GROUP_ADDRESS] = { "address", "Address" },
	[GROUP_PROCESS] = { "process", "Process" },
	[GROUP_THREAD] = { "thread", "Thread" },
	[GROUP_CPU] = { "cpuid", "Logical Core" },
	[GROUP_HOST] = { "host", "Host" },
	[GROUP_RANK] = { "rank", "Rank", "[no rank]" },
	[GROUP_TASK] = { "computing-task", "Computing Task", "[no computing task]" },
	[GROUP_OBJECT] = { "object", "Object", "[no object]" },
};

struct err *grouping_find(const char *name, enum grouping *grouping)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (*grouping = 0; *grouping < GROUPING_COUNT; ++*grouping) {
		if (strcasecmp(name, groupings[*grouping].name) == 0 ||
		    strcasecmp(name, groupings[*grouping].title) == 0)
			return NULL;
		str_vec_add(&names, groupings[*grouping].name);
	}
	return nearest_error("column", name, &names);
}

const char *grouping_name(enum grouping grouping)
{
	return groupings[grouping].name;
}

const char *grouping_title(enum grouping grouping)
{
	return groupings[grouping].title;
}

uint64_t grouping_key(const struct profile *profile, enum grouping grouping, struct subject subject)
{
	const Pb__Profile *table = profile->table;
	uint32_t function = table->location_function[subject.location];
	switch (grouping) {
	case GROUP_FUNCTION:
		return function;
	case GROUP_MODULE:
		return table->function_module[function];
	case GROUP_SOURCE_FILE:
		return table->location_file[subject.location];
	case GROUP_SOURCE_LINE:
		return (uint64_t)table->location_file[subject.location] << 32 |
		       table->location_line[subject.location];
	case GROUP_ADDRESS: // addresses of one module differ in their low bits
		return table->location_address[subject.location] ^
		       (uint64_t)table->function_module[function] << 48;
	case GROUP_PROCESS:
		return (uint64_t)table->thread_pid[subject.thread] << 32 |
		       table->thread_process[subject.thread];
	case GROUP_THREAD:
		return subject.thread;
	case GROUP_CPU:
		return subject.cpu;
	case GROUP_OBJECT:
		return subject.object;
	default:
		return 0;
	}
}

// A grouping's name for a subject, another name that it is known by, and its number.
struct names {
	const char *name, *other;
	uint64_t number;
};

static struct names names_of(const struct profile *profile, enum grouping grouping,
			     struct subject subject)
{
	const Pb__Profile *table = profile->table;
	uint32_t function = table->location_function[subject.location];
	uint32_t module = table->function_module[function];
	const char *file = profile_text(profile, table->location_file[subject.location]);
	switch (grouping) {
	case GROUP_FUNCTION:
		return (struct names){ profile_text(profile, table->function_name[function]),
				       profile_text(profile, table->function_full[function]), 0 };
	case GROUP_MODULE:
		return (struct names){ profile_text(profile, table->module_name[module]),
				       profile_text(profile, table->module_path[module]), 0 };
	case GROUP_SOURCE_FILE:
		return (struct names){ path_base(file), file, 0 };
	case GROUP_SOURCE_LINE:
		return (struct names){ "", "", table->location_line[subject.location] };
	case GROUP_ADDRESS:
		return (struct names){ "", "", table->location_address[subject.location] };
	case GROUP_PROCESS:
		return (struct names){ profile_text(profile, table->thread_process[subject.thread]),
				       "", table->thread_pid[subject.thread] };
	case GROUP_THREAD:
		return (struct names){ profile_text(profile, table->thread_name[subject.thread]),
				       "", table->thread_tid[subject.thread] };
	case GROUP_CPU:
		return (struct names){ "", "", subject.cpu };
	case GROUP_OBJECT:
		return (struct names){ profile_text(profile, subject.object), "", 0 };
	case GROUP_RANK:
	case GROUP_TASK:
		return (struct names){ "", "", 0 };
	default:
		return (struct names){
			json_get_text(
				json_array_get(json_object_get(profile->summary, "targets"), 0),
				"hostname"),
			"", 0
		};
	}
}

void grouping_label(const struct profile *profile, enum grouping grouping, struct subject subject,
		    struct buf *out)
{
	struct names names = names_of(profile, grouping, subject);
	if (grouping == GROUP_SOURCE_LINE && names.number)
		buf_format(out, "%" PRIu64, names.number);
	else if (grouping == GROUP_ADDRESS && names.number)
		buf_format(out, "0x%" PRIx64, names.number);
	else if (grouping == GROUP_CPU && subject.cpu != CPU_UNKNOWN)
		buf_format(out, "cpu_%u", subject.cpu);
	else if (grouping == GROUP_THREAD && names.number)
		buf_format(out, "%s (TID: %" PRIu64 ")", names.name, names.number);
	else if (*names.name)
		buf_put_text(out, names.name);
	else
		buf_put_text(out, groupings[grouping].none ? groupings[grouping].none : UNKNOWN);
}

bool grouping_matches(const struct profile *profile, enum grouping grouping, struct subject subject,
		      const char *value)
{
	struct names names = names_of(profile, grouping, subject);
	SCOPED_BUF struct buf label = { 0 };
	char *end;
	uint64_t number = strtoull(value, &end, str_starts(value, "0x") ? 16 : 10);
	if (str_eq(value, names.name) || str_eq(value, names.other))
		return *value != 0;
	if (end > value && !*end && number == names.number && (number || grouping == GROUP_CPU))
		return true;
	grouping_label(profile, grouping, subject, &label);
	return str_eq(buf_text(&label), value);
}
