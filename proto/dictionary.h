// The encoder's dictionary: gives each code address of a segment a small number.
#pragma once

#include "proto/codec.h"
#include "proto/record.pb-c.h"
#include "sonde/buf.h"
#include "sonde/map.h"

typedef Pb__Definitions__Region__Kind region_kind;
#define REGION(kind) PB__DEFINITIONS__REGION__KIND__##kind

// An executable mapping.
struct code_range {
	uint64_t start, end;
	uint64_t offset; // of `start` within the region
	region_kind kind;
	uint32_t id;
	const char *path; // outlives the encoder; may be NULL
};

// A process's executable mappings: sorted, and disjoint.
struct code_map {
	struct code_range *at;
	size_t len, cap;
	uint64_t version; // differs after every change
};

static inline const struct code_range *code_map_find(const struct code_map *map, uint64_t address)
{
	if (!map->len || address < map->at[0].start || address >= VEC_LAST(map).end)
		return NULL;
	const struct code_range *range = &map->at[VEC_COUNT_UP_TO(map, start, address) - 1];
	return address < range->end ? range : NULL;
}

struct dictionary {
	struct map regions, codes;
	// Entries that no chunk has carried yet.
	VEC(Pb__Definitions__Region) new_regions;
	struct buf *region_column, *offset_column;
};

static inline uint64_t range_key(const struct code_range *range)
{
	return (uint64_t)range->kind << 32 | range->id;
}

static inline void dictionary_prefetch(const struct dictionary *dictionary,
				       const struct code_range *range, uint64_t address)
{
	const struct map *codes = &dictionary->codes;
	if (codes->cap)
		__builtin_prefetch(&codes->slots[map_home(codes, range_key(range),
							  address - range->start + range->offset)]);
}

uint32_t dictionary_add(struct dictionary *dictionary, const struct code_range *range,
			uint64_t offset);

static inline uint32_t dictionary_code(struct dictionary *dictionary,
				       const struct code_range *range, uint64_t address)
{
	uint64_t offset = address - range->start + range->offset;
	uint64_t known = map_get(&dictionary->codes, range_key(range), offset);
	return known ? (uint32_t)known - 1 : dictionary_add(dictionary, range, offset);
}

// The same, for an address outside every mapping.
uint32_t dictionary_address(struct dictionary *dictionary, region_kind kind, uint64_t address);

void dictionary_reset(struct dictionary *dictionary);
void dictionary_deinit(struct dictionary *dictionary);
