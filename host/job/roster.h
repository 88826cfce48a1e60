// How the ranks of a job take turns through their result's folder, without locks and without
// waiting for each other. Each step is one that a file server decides: to make a file that must be
// new, or to remove a folder that must be empty. No cache of a client can then mislead.
#pragma once

#include "sonde/err.h"

#define ROSTER_SUMMARY "summary"       // the mark of the rank that sums up,
#define ROSTER_SUMMARY_OUT "summed-up" // and that it has

// All zeros is closed. Any thread may use it.
struct roster {
	char *running_dir; // a file for each rank that is not done
	char *marks_dir;
	char *entry_path;
	char *place; // where this process's id means something
	uint64_t beat_ns;
};

// `ranks` is how many there may be.
MUST_USE struct err *roster_enter(struct roster *roster, const char *result_dir, uint32_t ranks);
void roster_deinit(struct roster *roster);

// Call it every `beat_ns`, or this rank is taken for dead.
void roster_beat(const struct roster *roster);

// This rank's program is over, and the rank will soon leave.
void roster_wind_down(const struct roster *roster);

void roster_leave(const struct roster *roster);

// Whether all the ranks that entered have left or died.
bool roster_is_empty(const struct roster *roster);

// Whether some rank's program still runs, as far as a glance tells.
bool roster_is_busy(const struct roster *roster);

// Makes a mark, with `text` in it. False for all ranks but one, and with errno EEXIST for those.
bool roster_mark(const struct roster *roster, const char *name, const char *text);

// NULL if there is no such mark.
char *roster_read_mark(const struct roster *roster, const char *name);

// Takes all of the roster out of the result.
void roster_remove(const struct roster *roster);
