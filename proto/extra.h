// What an item says besides its stack, unless it is a plain tick of the timer. Each is coded on
// its own, so its bytes can be copied and read in any order.
#pragma once

#include "sonde/buf.h"
#include "sonde/cursor.h"

#define EXTRA_OTHERS_MAX 31
#define EXTRA_LABEL_MAX_BYTES 255

enum extra_event {
	EXTRA_CPU_TIME, // the weight is in nanoseconds
	EXTRA_CYCLES,	// CPU time too, which the host works out from this many cycles

	// These have no stack.
	EXTRA_SWITCH_IN,
	EXTRA_BLOCKED,
	EXTRA_PREEMPTED,
	EXTRA_BORN,
	EXTRA_EXITED,

	// The stack as the thread leaves its CPU. `address` is its system call's first argument.
	EXTRA_SWITCH_STACK,
	// A sleeping thread's stack, read from outside within `weight` microseconds of the item's
	// time. `address` is the futex that it waits for.
	EXTRA_SLEEPER_STACK,
	// A thread that was looked at did not sleep. The look took `weight` microseconds. No stack.
	EXTRA_AWAKE,

	// A computing task, from the library whose number is `source`. The label is as offload.h
	// says.
	EXTRA_TASK_LAUNCH,
	EXTRA_TASK_END, // no stack

	// A guess at the stack of a thread that did not sleep: its memory, with the sp and pc of an
	// earlier sleep. The look's EXTRA_AWAKE follows, with the same time.
	EXTRA_WOKEN_STACK,

	// From here on: the events of the plan's groups, counted through all of them in order.
	EXTRA_PLANNED = 16,
};

struct extra_count {
	uint32_t event;
	uint64_t weight;
};

// Whatever is zero takes no room.
struct extra {
	uint32_t event;
	uint64_t weight;
	uint64_t address, source, latency; // of a data access, as perf_event_open gives them
	struct cursor label;		   // text, such as the mapping that holds `address`
	size_t other_count;
	const struct extra_count *others; // what the group's other events counted meanwhile
};

// Switches and the stacks of waits are not counted among the samples.
static inline bool extra_is_sample(uint32_t event)
{
	return event <= EXTRA_CYCLES || event >= EXTRA_PLANNED;
}

static inline bool extra_is_wait_stack(uint32_t event)
{
	return event == EXTRA_SWITCH_STACK || event == EXTRA_SLEEPER_STACK;
}

// Appends a varint length, and that many bytes.
void extra_put(struct buf *out, const struct extra *extra);

// Reads those bytes. The result points into them and into `others`.
bool extra_parse(struct cursor bytes, struct extra *extra,
		 struct extra_count others[EXTRA_OTHERS_MAX]);
