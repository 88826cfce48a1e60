#include "proto/extra.h"

#define NUMBER_COUNT 6

static void body_put(struct buf *out, const struct extra *extra)
{
	size_t label_bytes = MIN(extra->label.left, EXTRA_LABEL_MAX_BYTES);
	size_t other_count = MIN(extra->other_count, EXTRA_OTHERS_MAX);
	const uint64_t numbers[NUMBER_COUNT] = { extra->weight,	 extra->address, extra->source,
						 extra->latency, label_bytes,	 other_count };
	unsigned present = 0;
	for (unsigned i = 0; i < NUMBER_COUNT; i++)
		present |= (unsigned)(numbers[i] != 0) << i;
	buf_put_varint(out, (uint64_t)extra->event << NUMBER_COUNT | present);
	ARRAY_EACH(number, numbers)
		if (*number)
			buf_put_varint(out, *number);
	buf_put(out, extra->label.at, label_bytes);
	for (size_t i = 0; i < other_count; i++) {
		buf_put_varint(out, extra->others[i].event);
		buf_put_varint(out, extra->others[i].weight);
	}
}

void extra_put(struct buf *out, const struct extra *extra)
{
	// The length takes two bytes whatever it is, so that it can be filled in afterwards.
	size_t start = out->len;
	buf_put(out, "\0", 2);
	body_put(out, extra);
	size_t len = out->len - start - 2;
	out->at[start] = (uint8_t)(len | 0x80);
	out->at[start + 1] = (uint8_t)(len >> 7);
}

bool extra_parse(struct cursor bytes, struct extra *extra,
		 struct extra_count others[EXTRA_OTHERS_MAX])
{
	uint64_t head = cursor_varint(&bytes);
	uint64_t numbers[NUMBER_COUNT];
	for (unsigned i = 0; i < NUMBER_COUNT; i++)
		numbers[i] = head >> i & 1 ? cursor_varint(&bytes) : 0;
	if (numbers[4] > EXTRA_LABEL_MAX_BYTES || numbers[5] > EXTRA_OTHERS_MAX)
		return false;
	*extra = (struct extra){
		.event = (uint32_t)(head >> NUMBER_COUNT),
		.weight = numbers[0],
		.address = numbers[1],
		.source = numbers[2],
		.latency = numbers[3],
		.label = cursor_take(&bytes, numbers[4]),
		.other_count = (size_t)numbers[5],
		.others = others,
	};
	for (size_t i = 0; i < extra->other_count; i++) {
		others[i].event = (uint32_t)cursor_varint(&bytes);
		others[i].weight = cursor_varint(&bytes);
	}
	return !bytes.failed;
}
