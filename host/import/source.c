#include "host/import/source.h"

#include "sonde/io.h"

#define BLOCK_BYTES (256 * KIB)

void source_deinit(struct source *source)
{
	fd_release(&source->fd);
	buf_deinit(&source->stored.bytes);
	buf_deinit(&source->plain.bytes);
	ZSTD_freeDCtx(source->zstd);
}

static size_t window_left(const struct window *window)
{
	return window->bytes.len - window->at;
}

static void window_compact(struct window *window)
{
	buf_consume(&window->bytes, window->at);
	window->at = 0;
}

static bool source_stop(struct source *source, enum source_end end)
{
	if (source->end == SOURCE_OPEN)
		source->end = end;
	return false;
}

// False if the window holds no whole record.
static bool record_take(struct source *source, struct window *window, struct record *record)
{
	if (window_left(window) < RECORD_HEADER_BYTES)
		return false;
	struct fields fields = { cursor_over(window->bytes.at + window->at, window_left(window)),
				 source->swapped };
	size_t bytes = record_header_read(&fields, record);
	if (bytes < RECORD_HEADER_BYTES || !record->type || record->type > UINT16_MAX)
		return source_stop(source, SOURCE_DAMAGED);
	if (bytes > window_left(window))
		return false;
	record->body = fields_take(&fields, bytes - RECORD_HEADER_BYTES);
	window->at += bytes;
	return true;
}

static bool stored_fill(struct source *source)
{
	window_compact(&source->stored);
	while (source->left) {
		ssize_t got = io_read_some(source->fd, &source->stored.bytes,
					   (size_t)MIN(source->left, BLOCK_BYTES));
		if (got == 0)
			break;
		if (got > 0) {
			source->left -= source->left == SOURCE_TO_THE_END ? 0 : (uint64_t)got;
			return true;
		}
		if (!io_would_block()) {
			source->failure = errno;
			return source_stop(source, SOURCE_UNREADABLE);
		}
		poll(&(struct pollfd){ .fd = source->fd, .events = POLLIN }, 1, -1);
	}
	bool is_whole = !window_left(&source->stored) && !window_left(&source->plain) &&
			(!source->left || source->left == SOURCE_TO_THE_END);
	return source_stop(source, is_whole ? SOURCE_WHOLE : SOURCE_CUT);
}

static void stored_skip(struct source *source, uint64_t bytes)
{
	while (bytes > window_left(&source->stored)) {
		bytes -= window_left(&source->stored);
		source->passed += window_left(&source->stored);
		source->stored.at = source->stored.bytes.len;
		if (!stored_fill(source)) {
			source->end = source->end == SOURCE_WHOLE ? SOURCE_CUT : source->end;
			return;
		}
	}
	source->stored.at += (size_t)bytes;
	source->passed += bytes;
}

// All compressed records are one zstd stream, and a record within may lie across two of them.
static void inflate_begin(struct source *source, struct record *record)
{
	struct fields data = record->type == RECORD_COMPRESSED2
				     ? fields_take(&record->body, fields_u64(&record->body))
				     : record->body;
	if (data.in.failed) {
		source_stop(source, SOURCE_DAMAGED);
		return;
	}
	if (!source->zstd)
		source->zstd = mem_check(ZSTD_createDCtx());
	source->packed = (ZSTD_inBuffer){ data.in.at, data.in.left, 0 };
	source->inflating = data.in.left > 0;
}

static void inflate_some(struct source *source)
{
	window_compact(&source->plain);
	ZSTD_outBuffer out = { buf_room(&source->plain.bytes, BLOCK_BYTES), BLOCK_BYTES, 0 };
	if (ZSTD_isError(ZSTD_decompressStream(source->zstd, &out, &source->packed)))
		source_stop(source, SOURCE_DAMAGED);
	source->plain.bytes.len += out.pos;
	source->inflating = source->packed.pos < source->packed.size || out.pos == out.size;
}

// Two types are followed by data that their size leaves out. Their contents are of no use here.
static void payload_skip(struct source *source, struct record *record)
{
	uint64_t bytes = record->type == RECORD_AUXTRACE ? fields_u64(&record->body)
							 : fields_u32(&record->body);
	record->body.in = cursor_over(NULL, 0);
	stored_skip(source, bytes);
}

bool source_next(struct source *source, struct record *record)
{
	while (source->end == SOURCE_OPEN) {
		if (record_take(source, &source->plain, record))
			return true;
		if (source->inflating) {
			inflate_some(source);
			continue;
		}
		if (source->end != SOURCE_OPEN)
			break;
		if (!record_take(source, &source->stored, record)) {
			if (source->end == SOURCE_OPEN)
				stored_fill(source);
			continue;
		}
		source->passed += RECORD_HEADER_BYTES + record->body.in.left;
		if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2) {
			inflate_begin(source, record);
			continue;
		}
		if (record->type == RECORD_AUXTRACE || record->type == RECORD_TRACING_DATA)
			payload_skip(source, record);
		return true;
	}
	return false;
}
