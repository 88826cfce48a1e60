#include "host/import/order.h"

void order_deinit(struct order *order)
{
	VEC_FREE(&order->waiting);
	buf_deinit(&order->bodies);
	buf_deinit(&order->spare);
}

// Equal times keep the order of the file.
static int waiting_compare(const void *left, const void *right)
{
	const struct waiting_record *a = left;
	const struct waiting_record *b = right;
	return a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns)
					: ORDER(a->offset, b->offset);
}

// Delivers the first `count` of the sorted records, and moves the others together.
static void release(struct order *order, size_t count)
{
	struct buf kept = order->spare;
	kept.len = 0;
	for (size_t i = 0; i < order->waiting.len; i++) {
		struct waiting_record waiting = order->waiting.at[i];
		struct fields body = { cursor_over(order->bodies.at + waiting.offset,
						   waiting.bytes),
				       order->swapped };
		if (i < count) {
			order->deliver(order->receiver,
				       (struct record){ waiting.type, waiting.misc, body },
				       waiting.time_ns);
			continue;
		}
		waiting.offset = (uint32_t)kept.len;
		buf_put(&kept, body.in.at, body.in.left);
		order->waiting.at[i - count] = waiting;
	}
	order->waiting.len -= count;
	order->spare = order->bodies;
	order->bodies = kept;
}

void order_add(struct order *order, struct record record, uint64_t time_ns)
{
	if (!time_ns) {
		order->deliver(order->receiver, record, 0);
		return;
	}
	order->swapped = record.body.swapped;
	order->newest_ns = MAX(order->newest_ns, time_ns);
	VEC_PUSH(&order->waiting, { time_ns, (uint32_t)order->bodies.len, record.type, record.misc,
				    (uint16_t)record.body.in.left });
	buf_put(&order->bodies, record.body.in.at, record.body.in.left);
	if (order->bodies.len + order->waiting.len * sizeof(*order->waiting.at) >=
	    order->window_bytes) {
		VEC_SORT(&order->waiting, waiting_compare);
		release(order, (order->waiting.len + 1) / 2);
	}
}

void order_end_round(struct order *order)
{
	VEC_SORT(&order->waiting, waiting_compare);
	release(order, VEC_COUNT_UP_TO(&order->waiting, time_ns, order->last_round_ns));
	order->last_round_ns = order->newest_ns;
}

void order_finish(struct order *order)
{
	VEC_SORT(&order->waiting, waiting_compare);
	release(order, order->waiting.len);
}
