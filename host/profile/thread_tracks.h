// A thread has a row for each name that it had, and for each program that it ran. Where it counts
// as one, the row that is its track stands for them all.
#pragma once

#include "host/profile/builder.h"

// Sets each row's track, once all samples, hits and tasks of one stream are in. A thread that did
// something under several names gets a further row as its track, which is named by them.
void thread_tracks_settle(struct builder *builder);
