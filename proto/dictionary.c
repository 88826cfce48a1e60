#include "proto/dictionary.h"

#include "proto/message.h"

static uint32_t region_index(struct dictionary *dictionary, const struct code_range *range)
{
	struct map_slot *slot = map_claim(&dictionary->regions, range->kind, range->id);
	if (!slot->value) {
		slot->value = dictionary->regions.len;
		Pb__Definitions__Region region = PB__DEFINITIONS__REGION__INIT;
		region.kind = range->kind;
		PB_SET(&region, id, range->id);
		if (range->path)
			PB_SET(&region, path, pb_text(range->path));
		VEC_PUSH(&dictionary->new_regions, region);
	}
	return (uint32_t)slot->value - 1;
}

uint32_t dictionary_add(struct dictionary *dictionary, const struct code_range *range,
			uint64_t offset)
{
	uint32_t code = (uint32_t)dictionary->codes.len;
	map_claim(&dictionary->codes, range_key(range), offset)->value = code + 1;
	buf_put_varint(dictionary->region_column, region_index(dictionary, range));
	buf_put_varint(dictionary->offset_column, offset);
	return code;
}

uint32_t dictionary_address(struct dictionary *dictionary, region_kind kind, uint64_t address)
{
	return dictionary_code(dictionary, &(struct code_range){ .kind = kind }, address);
}

void dictionary_reset(struct dictionary *dictionary)
{
	map_clear(&dictionary->regions);
	map_clear(&dictionary->codes);
	dictionary->new_regions.len = 0;
}

void dictionary_deinit(struct dictionary *dictionary)
{
	map_deinit(&dictionary->regions);
	map_deinit(&dictionary->codes);
	VEC_FREE(&dictionary->new_regions);
}
