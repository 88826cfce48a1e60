// Command queues. Each has profiling on, which a program that did not ask for it is never shown.
#pragma once

#include "target-agent/inject/opencl.h"

#define QUEUE_PROPERTIES_MAX 32

// It is never freed, and serves again for a later queue at the same address.
struct queue {
	cl_command_queue handle;
	struct queue *older;
	uint32_t number, device;
	uint32_t named_in; // the process whose agent has the name of `device`, or 0
	bool hides_profiling;
	size_t asked_count; // of the properties, as the program gave them
	cl_queue_properties asked[QUEUE_PROPERTIES_MAX];
	struct pending *first, *last; // with the lock
};

// NULL for a queue that was not made through the hooks.
struct queue *queue_find(cl_command_queue handle);

// The same with its device named, and for any valid queue.
struct queue *queue_adopt(cl_command_queue handle);

// The start of the list of all.
struct queue *queue_newest(void);

struct queue *queue_of_event(cl_event event);
