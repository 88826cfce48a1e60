// lengthen SAMPLES <STREAM >STREAM: repeats a stream's segments, as further lanes, until it has
// that many samples.
#include "proto/control.pb-c.h"
#include "proto/frame.h"
#include "proto/message.h"
#include "sonde/io.h"

void mem_exhausted(void)
{
	abort();
}

struct progress {
	uint64_t sequence, samples, wanted;
	uint32_t lanes;
};

// Writes the records before the End in round 0, the chunks in each round, and the End in round -1.
static void round_write(struct cursor in, int round, struct progress *progress)
{
	SCOPED_BUF struct buf out = { 0 };
	struct frame frame;
	for (uint64_t skipped = 0; frame_salvage(&in, &frame, &skipped);) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		Pb__FromAgent *message =
			parcel_unpack(&parcel, &pb__from_agent__descriptor, frame.body);
		Pb__Record *record = message->record;
		bool is_chunk = record->body_case == PB__RECORD__BODY_CHUNK;
		if (is_chunk ? progress->samples >= progress->wanted
			     : round != (record->body_case == PB__RECORD__BODY_END ? -1 : 0))
			continue;
		if (is_chunk) {
			progress->lanes = MAX(progress->lanes, record->chunk->lane + 1);
			record->chunk->lane += (uint32_t)round * progress->lanes;
			progress->samples += record->chunk->samples;
		}
		record->sequence = progress->sequence++;
		frame_append(&out, &message->base);
	}
	io_write_all(STDOUT_FILENO, out.at, out.len);
}

int main(int argc, char **argv)
{
	SCOPED_BUF struct buf stream = { 0 };
	if (argc != 2 || !io_read_all(STDIN_FILENO, &stream, SIZE_MAX / 2))
		return 2;
	struct progress progress = { .wanted = strtoull(argv[1], NULL, 10) };
	for (int round = 0; progress.samples < progress.wanted && (!round || progress.samples);
	     round++)
		round_write(cursor_over(stream.at, stream.len), round, &progress);
	round_write(cursor_over(stream.at, stream.len), -1, &progress);
	return 0;
}
