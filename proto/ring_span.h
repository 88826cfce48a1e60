// How long a sample ring lasts, which the host plans by and the agent adjusts by.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/base.h"
#include "sonde/clock.h"

#define RECORD_OVERHEAD_BYTES 1024
// The kernel's timer runs no faster, whatever is asked for.
#define TIMER_PERIOD_MIN_NS (10 * NS_PER_US)
// A ring must outlast the agent's wait for a CPU.
#define RING_NEEDED_NS (25 * NS_PER_MS)

// A record takes its full requested size in the ring, however little stack there is.
static inline uint64_t ring_span_ns(const Pb__Plan *plan)
{
	return plan->ring_bytes / MIN(plan->stack_bytes + RECORD_OVERHEAD_BYTES, 64 * KIB) *
	       plan->period_ns;
}
