// A hash map from a pair of integers to an integer or a pointer. All zeros is the empty map.
#pragma once

#include "sonde/base.h"

struct map_slot {
	uint64_t key_a, key_b;
	union {
		uint64_t value; // 0 marks an empty slot, so it cannot be stored
		void *pointer;
	};
};

struct map {
	struct map_slot *slots;
	size_t len, cap;
};

#define MAP_EACH(slot, map) \
	for (struct map_slot *slot = (map)->slots; (slot) && (slot) < (map)->slots + (map)->cap; \
	     (slot)++) \
		if ((slot)->value)

static inline size_t map_home(const struct map *map, uint64_t a, uint64_t b)
{
	uint64_t hash = a * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ (hash >> 32) ^ b) * 0xd6e8feb86659fd93ULL;
	return (size_t)(hash ^ (hash >> 32)) & (map->cap - 1);
}

static inline struct map_slot *map_probe(const struct map *map, uint64_t a, uint64_t b)
{
	for (size_t i = map_home(map, a, b);; i = (i + 1) & (map->cap - 1)) {
		struct map_slot *slot = &map->slots[i];
		if (!slot->value || (slot->key_a == a && slot->key_b == b))
			return slot;
	}
}

// 0 when absent.
static inline uint64_t map_get(const struct map *map, uint64_t a, uint64_t b)
{
	return map->cap ? map_probe(map, a, b)->value : 0;
}

static inline void *map_get_pointer(const struct map *map, uint64_t a, uint64_t b)
{
	return map->cap ? map_probe(map, a, b)->pointer : NULL;
}

// Finds or adds a key. A new key's value is 0, and the caller must store another at once.
static inline struct map_slot *map_claim(struct map *map, uint64_t a, uint64_t b)
{
	if (map->len * 2 >= map->cap) {
		struct map old = *map;
		map->cap = old.cap ? old.cap * 2 : 16;
		map->slots = mem_zalloc(map->cap, sizeof(*map->slots));
		MAP_EACH(slot, &old)
			*map_probe(map, slot->key_a, slot->key_b) = *slot;
		free(old.slots);
	}
	struct map_slot *slot = map_probe(map, a, b);
	if (!slot->value) {
		slot->key_a = a;
		slot->key_b = b;
		map->len++;
	}
	return slot;
}

static inline void map_remove(struct map *map, uint64_t a, uint64_t b)
{
	if (!map_get(map, a, b))
		return;
	size_t mask = map->cap - 1;
	size_t hole = (size_t)(map_probe(map, a, b) - map->slots);
	// Pull back each later entry of the run that could no longer be found across the hole.
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		size_t home = map_home(map, map->slots[i].key_a, map->slots[i].key_b);
		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = 0;
	map->len--;
}

static inline void map_clear(struct map *map)
{
	if (map->len)
		memset(map->slots, 0, map->cap * sizeof(*map->slots));
	map->len = 0;
}

static inline void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

// For a map whose pointers are its own.
static inline void map_deinit_owning(struct map *map)
{
	MAP_EACH(slot, map)
		free(slot->pointer);
	map_deinit(map);
}
