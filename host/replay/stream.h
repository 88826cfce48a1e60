// Reads a stored stream, keeping every record that is sound.
#pragma once

#include "host/base/fs.h"
#include "proto/control.pb-c.h"
#include "proto/facts.h"
#include "proto/message.h"
#include "sonde/map.h"

struct stream_chunk {
	uint32_t lane, segment, index, samples;
	struct cursor frame_body; // unpacked again when it is decoded, so that memory stays flat
};

struct stream_file {
	Pb__FileKind kind;
	uint32_t id, pid;
	uint64_t size, modified_ns;
	char *path, *build_id; // `build_id` is in hex, or NULL
};

// See StandIn in proto/record.proto.
struct stand_in {
	uint32_t file, space;
	uint64_t shift;
};

struct stream_mark {
	Pb__Mark__Kind kind;
	uint64_t time_ns;
	char *label;
};

// All zeros is empty.
struct stream {
	struct mapped_file mapping;
	struct parcel begin_parcel, counters_parcel, end_parcel, counts_parcel;
	const Pb__Begin *begin; // each of these four is NULL if it is missing
	const Pb__Counters *counters;
	const Pb__End *end;
	const Pb__Counts *counts; // the last
	VEC(struct cursor)
	all_counts, readings, task_names, jit_names; // in order, for stream_record()
	VEC(struct stream_chunk) chunks;	     // in the order of lane, segment and index
	VEC(struct stream_file) files;
	VEC(struct stream_mark) marks;
	struct map file_index;
	struct map stand_ins; // by id; owned
	struct str_vec warnings;
	uint64_t damaged_bytes, missing_records;
};

MUST_USE struct err *stream_open(struct stream *stream, const char *path);

// `bytes` must outlive the stream.
void stream_parse(struct stream *stream, struct cursor bytes);
void stream_close(struct stream *stream);

// Unpacks one of the records that the stream lists; it lasts as long as `parcel`.
const Pb__Record *stream_record(struct parcel *parcel, struct cursor frame_body);

const struct stream_file *stream_file(const struct stream *stream, uint32_t id);

static inline struct facts stream_facts(const struct stream *stream)
{
	return stream->begin ? (struct facts){ stream->begin->facts, stream->begin->n_facts }
			     : (struct facts){ 0 };
}

// The stream must have its beginning.
static inline uint64_t stream_since_start_ns(const struct stream *stream, uint64_t time_ns)
{
	return time_ns - MIN(time_ns, stream->begin->time_ns);
}

// Where the time begins that a ring buffer has kept; NULL if there is none, or it is unknown.
static inline const Pb__Baseline *stream_baseline(const struct stream *stream)
{
	return stream->begin && stream->counters ? stream->counters->baseline : NULL;
}
