// Which events the analyses' metrics need on a given machine.
#pragma once

#include "host/pmu/event.h"

#define DRAM_BYTES_PER_COUNT 64

// Appends the events behind these metrics, as far as the machine has them. With a `stretch` above
// 0 they take samples, at their periods times that.
void needs_of_metrics(const struct machine *machine, const char *symbols, double stretch,
		      struct events *events);

// Appends a software event if this user may see it.
void needs_of_software(const struct machine *machine, const char *name, double stretch,
		       struct events *events);

// For each memory controller, its reads and then its writes. The error says why there are none.
MUST_USE struct err *needs_of_bandwidth(const struct machine *machine, struct events *events);

// The event that samples loads with their address, level and latency, or why there is none.
MUST_USE struct err *needs_of_loads(const struct machine *machine, double stretch,
				    struct events *events);
