// Reads the records of one process's library.
#pragma once

#include "proto/inlet.h"
#include "sonde/buf.h"
#include "sonde/map.h"

// Set `memory`, `pid` and `source`, and zero the rest.
struct inlet {
	struct inlet_memory *memory; // borrowed
	uint32_t pid, source;
	uint64_t head, tail;
	bool is_damaged; // the program wrote over it, and nothing more is read
	bool is_over;	 // the process has ended
	struct map threads;
};

// What it points to lasts until the next record is taken.
struct inlet_record {
	struct inlet_head head; // with the ids that the agent sees
	struct cursor report, text;
	struct inlet_name name;
	struct inlet_stack stack;
	const uint8_t *stack_bytes; // NULL if there is no stack
};

// Gives the library the descriptor of its memory.
void inlet_send(int socket_fd, int fd);

void inlet_deinit(struct inlet *inlet);

// Fixes the end of what inlet_take() will see.
void inlet_refresh(struct inlet *inlet);

// False if there is no record, or none from `until_ns` or earlier.
bool inlet_take(struct inlet *inlet, uint64_t until_ns, struct buf *scratch,
		struct inlet_record *record);
