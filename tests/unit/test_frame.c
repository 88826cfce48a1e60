#include "proto/control.pb-c.h"
#include "proto/frame.h"
#include "proto/message.h"
#include "tests/support/unit.h"

#define FRAMES 12

// Frame i is bytes [ends[i], ends[i + 1]).
static struct buf stream_make(size_t ends[FRAMES + 1])
{
	struct buf stream = { 0 };
	uint8_t noise[FRAMES * 20];
	uint64_t state = 1;
	ARRAY_EACH(byte, noise)
		*byte = (uint8_t)random_next(&state);
	ends[0] = 0;
	for (size_t i = 0; i < FRAMES; i++) {
		Pb__FromHost message = PB__FROM_HOST__INIT;
		message.body_case = PB__FROM_HOST__BODY_INPUT;
		message.input = pb_bytes(noise, i * 20);
		frame_append(&stream, &message.base);
		ends[i + 1] = stream.len;
	}
	return stream;
}

// From a block of exactly that size, so that ASan sees a read past it.
static size_t sound_bytes(const uint8_t *bytes, size_t len)
{
	SCOPED_FREE uint8_t *copy = memcpy(mem_resize(NULL, len, 1), bytes, len);
	struct cursor in = cursor_over(copy, len);
	struct frame frame;
	uint64_t skipped = 0;
	size_t sound = 0;
	while (frame_salvage(&in, &frame, &skipped))
		sound += frame.bytes;
	assert_int_equal(sound + skipped, len);
	return sound;
}

static void every_cut_keeps_the_whole_frames(void **unused)
{
	(void)unused;
	size_t ends[FRAMES + 1];
	SCOPED_BUF struct buf stream = stream_make(ends);
	for (size_t len = 0, whole = 0; len <= stream.len; len++) {
		whole += whole < FRAMES && len == ends[whole + 1];
		assert_int_equal(sound_bytes(stream.at, len), ends[whole]);
	}
}

static void every_changed_bit_costs_one_frame(void **unused)
{
	(void)unused;
	size_t ends[FRAMES + 1];
	SCOPED_BUF struct buf stream = stream_make(ends);
	for (size_t bit = 0, hit = 0; bit < stream.len * 8; bit++) {
		hit += bit / 8 == ends[hit + 1];
		stream.at[bit / 8] ^= 1U << bit % 8;
		assert_int_equal(sound_bytes(stream.at, stream.len),
				 stream.len - (ends[hit + 1] - ends[hit]));
		stream.at[bit / 8] ^= 1U << bit % 8;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cut_keeps_the_whole_frames),
		cmocka_unit_test(every_changed_bit_costs_one_frame),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
