// The files and the devices' clients that a watch reads, and what has changed in them.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/buf.h"

struct watched {
	char *path;
	uint32_t id;
	uint32_t pid; // 0 for a file of the plan's
	char *node, *process;
	bool was_sent, is_gone;
	struct buf text, news;
	Pb__Readings__Text message; // borrows from the above
};

struct watchlist {
	VEC(struct watched) all; // the plan's files come first
	struct str_vec nodes;
	uint32_t next_id;
};

void watchlist_init(struct watchlist *list, const Pb__Watch *plan);
void watchlist_deinit(struct watchlist *list);

// Makes the clients those that these processes have now. Gives how many processes it may not look
// into, or had no room for.
uint32_t watchlist_search(struct watchlist *list, const struct u32_vec *pids);

// Drops the clients whose end was reported.
void watchlist_prune(struct watchlist *list);

// Reads it again. Gives what there is to send, which lasts until the next call; or NULL.
Pb__Readings__Text *watched_read(struct watched *watched);
