// Reads the machine's clock rate, temperatures, energy, load and switches, again and again.
#pragma once

#include "target-agent/cpus.h"
#include "target-agent/outbox.h"

struct sensor {
	Pb__Readings__Sensor about; // owns its name
	struct str_vec paths;	    // their mean is the value; none if it is from /proc/stat
	int64_t wraps_at;
	bool was_read;
	int64_t last, grown; // of one that counts up
};

// All zeros has no sensors.
struct sensors {
	struct cpu_mask cpus;
	VEC(struct sensor) all;
	bool described;
};

void sensors_find(struct sensors *sensors, const struct cpu_mask *cpus);
void sensors_deinit(struct sensors *sensors);

// Sends one reading of each, if there are any.
void sensors_report(struct sensors *sensors, struct outbox *outbox);
