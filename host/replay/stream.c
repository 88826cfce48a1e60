#include "host/replay/stream.h"

#include "host/base/text.h"
#include "proto/frame.h"
#include "sonde/limits.h"

#define WARNINGS_MAX 100
#define RESIDENT_BYTES (16 * MIB)

static void parcel_move(struct parcel *to, struct parcel *from)
{
	parcel_deinit(to);
	to->message = MEM_TAKE(from->message);
}

static void file_add(struct stream *stream, const Pb__File *file)
{
	if (stream->files.len > FILES_MAX || stream_file(stream, file->id))
		return;
	struct stream_file entry = {
		.kind = file->kind,
		.id = file->id,
		.pid = file->pid,
		.size = file->size,
		.modified_ns = file->modified_ns,
		.path = str_from(file->path.data, MIN(file->path.len, PATH_MAX_BYTES)),
	};
	if (file->build_id.len >= 2)
		entry.build_id = text_hex(file->build_id.data, MIN(file->build_id.len, 64));
	map_claim(&stream->file_index, file->id, 0)->value = 1 + VEC_PUSH(&stream->files, entry);
}

static void stand_in_add(struct stream *stream, const Pb__StandIn *given)
{
	struct map_slot *slot = map_claim(&stream->stand_ins, given->id, 0);
	if (!slot->pointer)
		slot->pointer = MEM_NEW(struct stand_in);
	*(struct stand_in *)slot->pointer =
		(struct stand_in){ given->file, given->space, given->shift };
}

static void record_take(struct stream *stream, struct parcel *parcel, const Pb__Record *record,
			struct cursor body)
{
	switch (record->body_case) {
	case PB__RECORD__BODY_BEGIN:
		stream->begin = record->begin;
		parcel_move(&stream->begin_parcel, parcel);
		break;
	case PB__RECORD__BODY_COUNTERS:
		stream->counters = record->counters;
		parcel_move(&stream->counters_parcel, parcel);
		break;
	case PB__RECORD__BODY_END:
		stream->end = record->end;
		parcel_move(&stream->end_parcel, parcel);
		break;
	case PB__RECORD__BODY_COUNTS:
		VEC_PUSH(&stream->all_counts, body);
		stream->counts = record->counts;
		parcel_move(&stream->counts_parcel, parcel);
		break;
	case PB__RECORD__BODY_READINGS:
		VEC_PUSH(&stream->readings, body);
		break;
	case PB__RECORD__BODY_TASK_NAME:
		VEC_PUSH(&stream->task_names, body);
		break;
	case PB__RECORD__BODY_JIT_NAMES:
		VEC_PUSH(&stream->jit_names, body);
		break;
	case PB__RECORD__BODY_STAND_IN:
		stand_in_add(stream, record->stand_in);
		break;
	case PB__RECORD__BODY_CHUNK:
		VEC_PUSH(&stream->chunks, { record->chunk->lane, record->chunk->segment,
					    record->chunk->index, record->chunk->samples, body });
		break;
	case PB__RECORD__BODY_FILE:
		file_add(stream, record->file);
		break;
	case PB__RECORD__BODY_MARK:
		if (stream->marks.len < MARKS_MAX)
			VEC_PUSH(&stream->marks,
				 { record->mark->kind, record->mark->time_ns,
				   str_from(record->mark->label.data,
					    MIN(record->mark->label.len, MARK_LABEL_MAX_BYTES)) });
		break;
	case PB__RECORD__BODY_WARNING:
		if (stream->warnings.len < WARNINGS_MAX)
			VEC_PUSH(&stream->warnings,
				 str_from(record->warning.data, MIN(record->warning.len, 4 * KIB)));
		break;
	default:
		break;
	}
}

static int chunk_compare(const void *left, const void *right)
{
	const struct stream_chunk *a = left;
	const struct stream_chunk *b = right;
	if (a->lane != b->lane)
		return ORDER(a->lane, b->lane);
	return a->segment != b->segment ? ORDER(a->segment, b->segment) : ORDER(a->index, b->index);
}

void stream_parse(struct stream *stream, struct cursor bytes)
{
	struct frame frame;
	const uint8_t *resident = bytes.at;
	for (uint64_t expected = 0; frame_salvage(&bytes, &frame, &stream->damaged_bytes);) {
		if ((size_t)(frame.body.at - resident) > RESIDENT_BYTES) {
			fs_forget(&stream->mapping, resident, frame.body.at);
			resident = frame.body.at;
		}
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__FromAgent *message =
			parcel_unpack(&parcel, &pb__from_agent__descriptor, frame.body);
		if (!message || message->body_case != PB__FROM_AGENT__BODY_RECORD ||
		    message->record->sequence < expected) {
			stream->damaged_bytes += frame.bytes;
			continue;
		}
		stream->missing_records += message->record->sequence - expected;
		expected = message->record->sequence + 1;
		record_take(stream, &parcel, message->record, frame.body);
	}
	VEC_SORT(&stream->chunks, chunk_compare);
}

struct err *stream_open(struct stream *stream, const char *path)
{
	TRY(fs_map(&stream->mapping, path));
	stream_parse(stream, cursor_over(stream->mapping.bytes, stream->mapping.len));
	return NULL;
}

void stream_close(struct stream *stream)
{
	VEC_EACH(file, &stream->files) {
		free(file->path);
		free(file->build_id);
	}
	VEC_EACH(mark, &stream->marks)
		free(mark->label);
	VEC_FREE(&stream->marks);
	VEC_FREE(&stream->all_counts);
	VEC_FREE(&stream->readings);
	VEC_FREE(&stream->task_names);
	VEC_FREE(&stream->jit_names);
	map_deinit_owning(&stream->stand_ins);
	parcel_deinit(&stream->counts_parcel);
	VEC_FREE(&stream->files);
	VEC_FREE(&stream->chunks);
	map_deinit(&stream->file_index);
	str_vec_deinit(&stream->warnings);
	parcel_deinit(&stream->begin_parcel);
	parcel_deinit(&stream->counters_parcel);
	parcel_deinit(&stream->end_parcel);
	fs_unmap(&stream->mapping);
}

const Pb__Record *stream_record(struct parcel *parcel, struct cursor frame_body)
{
	const Pb__FromAgent *message =
		parcel_unpack(parcel, &pb__from_agent__descriptor, frame_body);
	return message ? message->record : NULL;
}

const struct stream_file *stream_file(const struct stream *stream, uint32_t id)
{
	uint64_t index = map_get(&stream->file_index, id, 0);
	return index ? &stream->files.at[index - 1] : NULL;
}
