// An inlet is memory that one process's library shares with the agent: a ring of records, which
// the library writes and the agent reads. The agent trusts nothing in it.
#pragma once

#include "proto/offload.h"

// Names an abstract socket. Whoever connects is sent the descriptor of a new inlet.
#define INLET_VARIABLE "SONDE_INLET"

#define INLET_RING_BYTES (4 * MIB)
#define INLET_RECORD_MAX_BYTES (80 * KIB)

// Both ends keep a shadow of each thread's stack, in which an address has the place `address %
// INLET_SHADOW_BYTES`. A launch brings only the blocks that differ from it.
#define INLET_SHADOW_BYTES (64 * KIB)
#define INLET_BLOCK_BYTES ((size_t)64)
#define INLET_STACK_MAX_BYTES (INLET_SHADOW_BYTES - 2 * INLET_BLOCK_BYTES)

enum inlet_state {
	INLET_OPEN,
	INLET_PAUSED, // launches are not wanted, but the ends of earlier ones are
	INLET_CLOSED,
};

// Each number has one writer, and is read and written atomically.
struct inlet_memory {
	_Alignas(128) uint64_t head, lost; // the library's
	_Alignas(128) uint64_t tail, state;
	_Alignas(128) uint8_t ring[INLET_RING_BYTES];
};

enum inlet_type {
	INLET_LAUNCH = 1,  // a report, an inlet_stack, and inlet_runs each with its blocks
	INLET_END,	   // a report
	INLET_NAME,	   // an inlet_name, and text
	INLET_THREAD_GONE, // nothing
};

// Records follow each other with no padding, and wrap around anywhere.
struct inlet_head {
	uint32_t bytes; // with this head
	uint16_t type, report_bytes;
	uint32_t pid, tid; // as the process itself sees them
	uint64_t time_ns;
};

struct inlet_stack {
	uint64_t pc, sp, fp, other; // `other` is rbx, or the link register
	uint64_t top;		    // of the thread's stack; 0 if this is another
	uint32_t bytes;		    // from sp
	uint32_t is_first;	    // the shadow was all zeros
};

struct inlet_run {
	uint16_t block, blocks; // in the shadow; a run does not wrap around
};

struct inlet_name {
	uint32_t id;
	uint16_t api, is_gpu;
	uint64_t place;
};
