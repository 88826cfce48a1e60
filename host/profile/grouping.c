#include "host/profile/grouping.h"

#include <inttypes.h>
#include <strings.h>

#include "host/base/nearest.h"
#include "host/profile/mpi_calls.h"

static const struct {
	const char *name, *title;
	const char *none; // the label where there is no value, if not UNKNOWN_LABEL
} groupings[GROUPING_COUNT] = {
	[GROUP_FUNCTION] = { "function", "Function" },
	[GROUP_MODULE] = { "module", "Module" },
	[GROUP_SOURCE_FILE] = { "source-file", "Source File" },
	[GROUP_SOURCE_LINE] = { "source-line", "Source Line" },
	[GROUP_ADDRESS] = { "address", "Address" },
	[GROUP_PROCESS] = { "process", "Process" },
	[GROUP_PROGRAM] = { "program", "Program" },
	[GROUP_THREAD] = { "thread", "Thread" },
	[GROUP_CPU] = { "cpuid", "Logical Core" },
	[GROUP_HOST] = { "host", "Host" },
	[GROUP_RANK] = { "rank", "Rank" },
	[GROUP_TASK] = { "computing-task", "Computing Task", "[no computing task]" },
	[GROUP_OBJECT] = { "object", "Object", "[no object]" },
	[GROUP_MPI_CALL] = { "mpi-call", "MPI Call" },
	[GROUP_DEVICE] = { "device", "Device", "[no device]" },
	[GROUP_QUEUE] = { "queue", "Queue", "[no queue]" },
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

// Keys that do not fit in 64 bits together. Those of the first stream stay as they are.
static uint64_t key_within(uint64_t key, uint64_t whole)
{
	return key ^ whole * 0x9e3779b97f4a7c15ULL;
}

static uint64_t process_key(const Pb__Profile *table, uint32_t thread)
{
	return key_within((uint64_t)table->thread_pid[thread] << 32 | table->thread_process[thread],
			  table->thread_stream[thread]);
}

static uint64_t task_key(const Pb__Profile *table, enum grouping grouping, size_t task)
{
	uint64_t device = 1 + (uint64_t)table->task_device[task];
	if (grouping == GROUP_TASK)
		return 1 + (uint64_t)table->task_name[task];
	return grouping == GROUP_DEVICE ? device : device << 32 | table->task_queue[task];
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
	case GROUP_ADDRESS:
		return key_within(table->location_address[subject.location],
				  profile_location_module(profile, subject.location));
	case GROUP_PROCESS:
		return process_key(table, subject.thread);
	case GROUP_PROGRAM:
		return table->thread_process[subject.thread];
	case GROUP_THREAD:
		return subject.thread;
	case GROUP_HOST:
		return table->stream_host[subject_stream(profile, subject)];
	case GROUP_RANK:
		return table->stream_rank[subject_stream(profile, subject)];
	case GROUP_CPU:
		return (uint64_t)table->stream_host[subject_stream(profile, subject)] << 32 |
		       subject.cpu;
	case GROUP_OBJECT:
		return subject.object;
	case GROUP_MPI_CALL:
		return subject.call;
	default:
		return subject.task ? task_key(table, grouping, subject.task - 1) : 0;
	}
}

static struct group_names task_names(const struct profile *profile, enum grouping grouping,
				     size_t task)
{
	const Pb__Profile *table = profile->table;
	if (grouping == GROUP_QUEUE)
		return (struct group_names){ "", "", table->task_queue[task] };
	uint32_t name = grouping == GROUP_TASK ? table->task_name[task]
					       : table->device_name[table->task_device[task]];
	return (struct group_names){ profile_text(profile, name), "", 0 };
}

struct group_names grouping_names(const struct profile *profile, enum grouping grouping,
				  struct subject subject)
{
	const Pb__Profile *table = profile->table;
	uint32_t function = table->location_function[subject.location];
	uint32_t module = table->function_module[function];
	const char *file = profile_text(profile, table->location_file[subject.location]);
	switch (grouping) {
	case GROUP_FUNCTION:
		return (struct group_names){ profile_text(profile, table->function_name[function]),
					     profile_text(profile, table->function_full[function]),
					     0 };
	case GROUP_MODULE:
		return (struct group_names){ profile_text(profile, table->module_name[module]),
					     profile_text(profile, table->module_path[module]), 0 };
	case GROUP_SOURCE_FILE:
		return (struct group_names){ path_base(file), file, 0 };
	case GROUP_SOURCE_LINE:
		return (struct group_names){ "", "", table->location_line[subject.location] };
	case GROUP_ADDRESS:
		return (struct group_names){ "", "", table->location_address[subject.location] };
	case GROUP_PROCESS:
	case GROUP_PROGRAM:
		return (struct group_names){
			profile_text(profile, table->thread_process[subject.thread]), "",
			grouping == GROUP_PROCESS ? table->thread_pid[subject.thread] : 0
		};
	case GROUP_THREAD:
		return (struct group_names){ profile_text(profile,
							  table->thread_name[subject.thread]),
					     "", table->thread_tid[subject.thread] };
	case GROUP_CPU:
		return (struct group_names){ "", "", subject.cpu };
	case GROUP_OBJECT:
		return (struct group_names){ profile_text(profile, subject.object), "", 0 };
	default:
		return subject.task && grouping_is_of_task(grouping)
			       ? task_names(profile, grouping, subject.task - 1)
			       : (struct group_names){ "", "", 0 };
	}
}

void stream_label(const struct profile *profile, enum grouping grouping, uint32_t stream,
		  struct buf *out)
{
	const char *host = profile_text(profile, profile->table->stream_host[stream]);
	uint32_t rank = profile->table->stream_rank[stream];
	if (grouping == GROUP_HOST)
		buf_put_text(out, *host ? host : UNKNOWN_LABEL);
	else if (rank == RANK_NONE)
		buf_put_text(out, RANK_NONE_LABEL);
	else
		buf_format(out, "%u", rank);
}

void grouping_label(const struct profile *profile, enum grouping grouping, struct subject subject,
		    struct buf *out)
{
	struct group_names names = grouping_names(profile, grouping, subject);
	if (grouping_is_of_stream(grouping))
		stream_label(profile, grouping, subject_stream(profile, subject), out);
	else if (grouping == GROUP_MPI_CALL)
		mpi_call_label(profile, subject.call, out);
	else if (grouping == GROUP_SOURCE_LINE && names.number)
		buf_format(out, "%" PRIu64, names.number);
	else if (grouping == GROUP_ADDRESS && names.number)
		buf_format(out, "0x%" PRIx64, names.number);
	else if (grouping == GROUP_CPU && subject.cpu != CPU_UNKNOWN)
		buf_format(out, "cpu_%u", subject.cpu);
	else if (grouping == GROUP_THREAD && names.number)
		buf_format(out, "%s (TID: %" PRIu64 ")", names.name, names.number);
	else if (grouping == GROUP_QUEUE && subject.task)
		buf_format(out, "queue %" PRIu64, names.number);
	else if (*names.name)
		buf_put_text(out, names.name);
	else if (groupings[grouping].none && !(subject.task && grouping_is_of_task(grouping)))
		buf_put_text(out, groupings[grouping].none);
	else
		buf_put_text(out, UNKNOWN_LABEL);
}

static void place_put(const struct profile *profile, enum grouping grouping, uint32_t stream,
		      struct buf *out)
{
	if (profile->table->n_stream_host < 2)
		return;
	buf_put_text(out, grouping == GROUP_RANK ? " [rank " : " [");
	stream_label(profile, grouping, stream, out);
	buf_put_text(out, "]");
}

void stream_put_place(const struct profile *profile, uint32_t stream, struct buf *out)
{
	place_put(profile,
		  profile->table->stream_rank[stream] == RANK_NONE ? GROUP_HOST : GROUP_RANK,
		  stream, out);
}

void series_label(const struct profile *profile, size_t series, struct buf *out)
{
	buf_put_text(out, profile_text(profile, profile->table->series_name[series]));
	stream_put_place(profile, profile->table->series_stream[series], out);
}

void grouping_label_alone(const struct profile *profile, enum grouping grouping,
			  struct subject subject, struct buf *out)
{
	if (grouping == GROUP_RANK && grouping_key(profile, grouping, subject) != RANK_NONE)
		buf_put_text(out, "rank ");
	grouping_label(profile, grouping, subject, out);
	if (grouping_is_within_stream(grouping))
		stream_put_place(profile, subject_stream(profile, subject), out);
	else if (grouping == GROUP_CPU)
		place_put(profile, GROUP_HOST, subject_stream(profile, subject), out);
}
