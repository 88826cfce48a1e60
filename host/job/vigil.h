// A collector's second thread. It shows the other ranks that this one lives, follows the keeper's
// news of the program, and winds up when the launcher kills the keeper.
#pragma once

#include <pthread.h>

#include "host/base/console.h"
#include "host/job/muster.h"
#include "proto/keeping.h"

struct vigil {
	const struct muster *muster;
	struct console *console;
	const char *result_dir;
	int keeper_fd; // -1 for a rank without a program

	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	int stop_fd;
	struct tidings program;
	bool stream_closed;
};

// Set the first four.
MUST_USE struct err *vigil_start(struct vigil *vigil);
void vigil_stop(struct vigil *vigil);

// Call it when the collection is over, well or badly. It has the keeper start a program that has
// not started, and waits for the program's end. From then on the keeper's death ends this process.
struct tidings vigil_outwait(struct vigil *vigil);
