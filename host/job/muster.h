// How the ranks of a job take turns through their result's folder, without locks and without
// waiting for each other. Each step is one that a file server decides: to make a file that must be
// new, or to remove a folder that must be empty. No cache of a client can then mislead.
#pragma once

#include "sonde/err.h"

#define MUSTER_SUMMARY "summary"       // the mark of the rank that sums up,
#define MUSTER_SUMMARY_OUT "summed-up" // and that it has

// All zeros is closed. Any thread may use it.
struct muster {
	char *running_dir; // a file for each rank that is not done
	char *marks_dir;
	char *entry_path;
	char *place; // where this process's id means something
	uint64_t beat_ns;
};

// `ranks` is how many there may be.
MUST_USE struct err *muster_enter(struct muster *muster, const char *result_dir, uint32_t ranks);
void muster_deinit(struct muster *muster);

// Call it every `beat_ns`, or this rank is taken for dead.
void muster_beat(const struct muster *muster);

// This rank's program is over, and the rank will soon leave.
void muster_wind_down(const struct muster *muster);

void muster_leave(const struct muster *muster);

// Whether all the ranks that entered have left or died.
bool muster_is_empty(const struct muster *muster);

// Whether some rank's program still runs, as far as a glance tells.
bool muster_is_busy(const struct muster *muster);

// Makes a mark, with `text` in it. False for all ranks but one, and with errno EEXIST for those.
bool muster_mark(const struct muster *muster, const char *name, const char *text);

// NULL if there is no such mark.
char *muster_read_mark(const struct muster *muster, const char *name);

// Takes all of the muster out of the result.
void muster_remove(const struct muster *muster);
