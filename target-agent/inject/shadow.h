// Copies what has changed on the calling thread's stack.
#pragma once

#include "proto/inlet.h"

// All zeros at first. Setting `is_known` to false starts afresh.
struct shadow {
	bool is_known;
	uintptr_t bottom, top; // of the thread's own stack
	uint8_t bytes[INLET_SHADOW_BYTES];
};

// Writes an inlet_stack and its runs, and gives their end.
uint8_t *shadow_update(struct shadow *shadow, uint8_t *out);
