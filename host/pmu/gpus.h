// A target's GPUs and other accelerators, as its facts describe them. No id is looked up.
#pragma once

#include "proto/facts.h"
#include "sonde/err.h"

#define GPUS_MAX 256

// The texts are owned, and empty where they are unknown.
struct gpu {
	char *name; // its first node, such as "card0", or else its slot
	char *slot; // on the PCI bus, as in "0000:00:02.0"
	char *driver;
	char *model;	  // its PCI ids or what the device tree calls it
	char *uevent;	  // tells devices apart that have no slot
	char *switch_off; // the file that has its driver's counting of time switched off
	struct str_vec nodes;
	bool computes; // it is more than a display, and has a driver
};

VEC_DECLARE(gpus, struct gpu);

void gpus_init(struct gpus *gpus, struct facts facts);
void gpus_deinit(struct gpus *gpus);

// Finds a device by its slot, or else by a node. One that the facts lack is added, as in a
// container without sysfs; so this may move the others. Past GPUS_MAX, it gives the last.
size_t gpus_place(struct gpus *gpus, const char *slot, const char *node);

// Fails, saying what was looked for, unless the target has a device that can compute.
MUST_USE struct err *gpus_require(const struct gpus *gpus, struct facts facts);

// One line for people. The caller frees it.
char *gpu_describe(const struct gpu *gpu);
