// Puts records in the order of their times. perf empties one CPU's buffer after the other, so a
// sample may be written before the mapping or the fork that it depends on.
#pragma once

#include "host/import/fields.h"
#include "sonde/buf.h"

#define ORDER_WINDOW_BYTES (96 * MIB)

struct waiting_record {
	uint64_t time_ns;
	uint32_t offset, type;
	uint16_t misc, bytes;
};

// Set the first three, and zero the rest.
struct order {
	void (*deliver)(void *receiver, struct record record, uint64_t time_ns);
	void *receiver;
	size_t window_bytes; // beyond this, the older half goes out whatever may follow
	bool swapped;
	VEC(struct waiting_record) waiting;
	struct buf bodies, spare;
	uint64_t newest_ns, last_round_ns;
};

void order_deinit(struct order *order);

// Copies the record. One without a time is delivered at once.
void order_add(struct order *order, struct record record, uint64_t time_ns);

// perf has emptied every buffer once more, so nothing can follow that is older than the round
// before.
void order_end_round(struct order *order);

void order_finish(struct order *order);
