// This process's place in a parallel job, and which of the job's ranks are profiled.
#pragma once

#include "proto/launchers.h"
#include "sonde/err.h"
#include "sonde/vec.h"

struct rank_range {
	uint32_t first, last;
};

// In order, and apart.
VEC_DECLARE(rank_list, struct rank_range);

// From a text such as "0,8-15".
MUST_USE struct err *rank_list_parse(struct rank_list *list, const char *text);
bool rank_list_has(const struct rank_list *list, uint32_t rank);
uint32_t rank_list_count(const struct rank_list *list);
char *rank_list_text(const struct rank_list *list);

// All zeros is empty.
struct membership {
	struct rank rank;
	char *launch;		 // what its launcher tells this launch from others by
	struct rank_list chosen; // empty if that is all ranks, and their number is unknown
};

// False if no launcher started this process as a rank.
bool membership_find(struct membership *membership);
void membership_deinit(struct membership *membership);

// `ranks` is the value of -ranks, or NULL for all.
MUST_USE struct err *membership_choose(struct membership *membership, const char *ranks);

bool membership_is_chosen(const struct membership *membership);

// The lowest rank that is chosen.
uint32_t membership_first(const struct membership *membership);

// The same for all ranks of a launch. `round` tells apart the collections that one launch makes in
// turn, and launches that look alike.
char *membership_identity(const struct membership *membership, unsigned round);
