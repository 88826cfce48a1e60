// Finds a stack by its parent and location. A slot has half a hash and a stack's number, which
// makes the table a third the size of a map: with a million stacks, its misses in the cache are the
// cost.
#pragma once

#include "sonde/vec.h"

// All zeros is empty.
struct stack_index {
	struct stack_slot {
		uint32_t hash, stack; // stack 0 marks an empty slot
	} * slots;
	size_t len, cap;
};

static inline void stack_index_grow(struct stack_index *index)
{
	struct stack_index old = *index;
	index->cap = old.cap ? 2 * old.cap : 1024;
	index->slots = mem_zalloc(index->cap, sizeof(*index->slots));
	for (size_t i = 0; i < old.cap; i++) {
		size_t at = old.slots[i].hash & (index->cap - 1);
		while (old.slots[i].stack && index->slots[at].stack)
			at = (at + 1) & (index->cap - 1);
		if (old.slots[i].stack)
			index->slots[at] = old.slots[i];
	}
	free(old.slots);
}

// Where a stack's number is; if that is 0, the caller must store one at once.
static inline uint32_t *stack_index_claim(struct stack_index *index, const uint32_t *parents,
					  const uint32_t *locations, uint32_t parent,
					  uint32_t location)
{
	if (2 * index->len >= index->cap)
		stack_index_grow(index);
	uint64_t mixed = ((uint64_t)parent << 32 | location) * 0x9e3779b97f4a7c15ULL;
	uint32_t hash = (uint32_t)((mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL >> 32);
	for (size_t at = hash;; at++) {
		struct stack_slot *slot = &index->slots[at & (index->cap - 1)];
		if (!slot->stack) {
			index->len++;
			slot->hash = hash;
			return &slot->stack;
		}
		if (slot->hash == hash && locations[slot->stack] == location &&
		    parents[slot->stack] == parent)
			return &slot->stack;
	}
}

static inline void stack_index_deinit(struct stack_index *index)
{
	free(index->slots);
	*index = (struct stack_index){ 0 };
}
