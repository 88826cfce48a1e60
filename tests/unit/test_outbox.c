#include "proto/message.h"
#include "target-agent/outbox.h"
#include "target-agent/pace.h"
#include "tests/support/unit.h"

#define MEMORY_BYTES 1000
#define SPOOL_BYTES 7001

static bool chunk_add(struct outbox *outbox, uint32_t number, size_t len)
{
	static const uint8_t filler[400];
	Pb__Chunk chunk = PB__CHUNK__INIT;
	Pb__Record record = PB__RECORD__INIT;
	chunk.index = number;
	chunk.data = pb_bytes(filler, len);
	record.body_case = PB__RECORD__BODY_CHUNK;
	record.chunk = &chunk;
	return outbox_add(outbox, &record);
}

struct host {
	struct buf in_flight;
	uint64_t stored, records;
};

static void host_take(struct host *host)
{
	SCOPED_PARCEL struct parcel parcel = { 0 };
	struct frame frame;
	assert_int_equal(frame_peek(host->in_flight.at, host->in_flight.len, &frame), FRAME_READY);
	const Pb__FromAgent *message =
		parcel_unpack(&parcel, &pb__from_agent__descriptor, frame.body);
	assert_int_equal(message->record->sequence, host->records);
	assert_int_equal(message->record->chunk->index, host->records);
	host->records++;
	host->stored += frame.bytes;
	buf_consume(&host->in_flight, frame.bytes);
}

// Links break at any moment, acknowledgements are late, and the spool fills and wraps.
static void accepted_records_arrive_once_and_in_order(void **unused)
{
	(void)unused;
	SCOPED(outbox_deinit) struct outbox outbox;
	struct host host = { 0 };
	uint64_t state = 1;
	uint32_t accepted = 0;
	uint32_t refused = 0;
	outbox_init(&outbox, MEMORY_BYTES, SPOOL_BYTES);
	for (unsigned step = 0; step < 100000; step++) {
		bool stalled = step / 500 % 3 == 0;
		uint64_t dice = random_below(&state, 100);
		if (dice < 25) {
			bool taken = chunk_add(&outbox, accepted, random_below(&state, 400));
			accepted += taken;
			refused += !taken;
		} else if (dice < 45) {
			outbox_send(&outbox, &host.in_flight, random_below(&state, 2000));
		} else if (dice < 90 && !stalled && host.in_flight.len) {
			host_take(&host);
		} else if (dice >= 98) {
			host.in_flight.len = 0;
			assert_true(outbox_rewind(&outbox, host.stored));
		} else if (dice >= 90) {
			outbox_acknowledge(&outbox, host.stored);
		}
		assert_true(outbox.backlog.memory.len < MEMORY_BYTES + 500);
	}
	assert_true(outbox_send(&outbox, &host.in_flight, SIZE_MAX));
	while (host.in_flight.len)
		host_take(&host);
	assert_int_equal(host.records, accepted);
	assert_true(refused > 100 && accepted > 10000);
	outbox_acknowledge(&outbox, host.stored);
	assert_false(outbox_rewind(&outbox, host.stored - 1));
	assert_false(outbox_rewind(&outbox, host.stored + 1));
	buf_deinit(&host.in_flight);
}

static void pace_fills_a_link_and_keeps_its_queue_short(void **unused)
{
	(void)unused;
	const uint64_t rates[] = { 32000, 1000000, 100000000 };
	ARRAY_EACH(rate, rates) {
		struct pace pace = { 0 };
		uint64_t sent = 0;
		for (uint64_t ms = 10; ms <= 10000; ms += 10) {
			sent += pace_room(&pace, sent, ms * NS_PER_MS);
			assert_true(sent - pace.arrived <= *rate * 11 / 10);
			pace.arrived = MIN(sent, pace.arrived + *rate / 100);
		}
		assert_true(pace.arrived >= *rate * 10 * 98 / 100);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(accepted_records_arrive_once_and_in_order),
		cmocka_unit_test(pace_fills_a_link_and_keeps_its_queue_short),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
