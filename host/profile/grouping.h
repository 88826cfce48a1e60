// The ways in which samples can be told apart.
#pragma once

#include "host/profile/profile.h"
#include "sonde/buf.h"

#define UNKNOWN_LABEL "[unknown]"
#define RANK_NONE_LABEL "[no rank]"

// What a grouping looks at: one frame of one sample.
struct subject {
	uint32_t location, thread, cpu;
	uint32_t object; // a string; only a hit can have one
	uint32_t task;	 // 1 + the computing task that it is, or 0
	uint32_t call;	 // as in mpi_calls.h; filled in only for a query that asks
};

enum grouping {
	GROUP_FUNCTION,
	GROUP_MODULE,
	GROUP_SOURCE_FILE,
	GROUP_SOURCE_LINE,
	GROUP_ADDRESS,
	GROUP_PROCESS, // from here on, all the frames of a sample are alike
	GROUP_PROGRAM, // the processes of one name
	GROUP_THREAD,
	GROUP_HOST,
	GROUP_RANK,
	GROUP_CPU, // from here on, the samples of a thread differ
	GROUP_OBJECT,
	GROUP_MPI_CALL,
	GROUP_TASK, // from here on, only computing tasks have a value
	GROUP_DEVICE,
	GROUP_QUEUE,
	GROUPING_COUNT,
};

static inline bool grouping_is_of_frame(enum grouping grouping)
{
	return grouping < GROUP_PROCESS;
}

static inline bool grouping_is_of_stream(enum grouping grouping)
{
	return grouping == GROUP_HOST || grouping == GROUP_RANK;
}

// Whether each of its rows is of one stream.
static inline bool grouping_is_within_stream(enum grouping grouping)
{
	return grouping == GROUP_PROCESS || grouping == GROUP_THREAD || grouping == GROUP_DEVICE ||
	       grouping == GROUP_QUEUE;
}

static inline bool grouping_is_of_task(enum grouping grouping)
{
	return grouping >= GROUP_TASK && grouping < GROUPING_COUNT;
}

static inline uint32_t subject_stream(const struct profile *profile, struct subject subject)
{
	return profile->table->thread_stream[subject.thread];
}

// By its name on the command line, or by its column's title.
MUST_USE struct err *grouping_find(const char *name, enum grouping *grouping);
const char *grouping_name(enum grouping grouping);
const char *grouping_title(enum grouping grouping);

// Equal for two subjects if they belong in one row.
uint64_t grouping_key(const struct profile *profile, enum grouping grouping,
		      struct subject subject);

// Appends the row's name, which is not yet safe to print.
void grouping_label(const struct profile *profile, enum grouping grouping, struct subject subject,
		    struct buf *out);

// The same for where no column says what it is, or where: "rank 3", or "app (TID: 7) [node1]".
void grouping_label_alone(const struct profile *profile, enum grouping grouping,
			  struct subject subject, struct buf *out);

// Whether a filter's value names the subject: by its label, or a full name, path or id.
bool grouping_matches(const struct profile *profile, enum grouping grouping, struct subject subject,
		      const char *value);

// A stream's host or rank.
void stream_label(const struct profile *profile, enum grouping grouping, uint32_t stream,
		  struct buf *out);
// Appends " [rank 3]" or " [node1]", if the profile has several streams.
void stream_put_place(const struct profile *profile, uint32_t stream, struct buf *out);
void series_label(const struct profile *profile, size_t series, struct buf *out); // with that

// A subject's name, another name that it is known by, and its number. Not for hosts and ranks.
struct group_names {
	const char *name, *other;
	uint64_t number;
};

struct group_names grouping_names(const struct profile *profile, enum grouping grouping,
				  struct subject subject);
