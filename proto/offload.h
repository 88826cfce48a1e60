// Computing tasks, as the library in a program reports them. Each report is a list of numbers that
// the agent passes on in an item's label, and that only the host reads.
#pragma once

#include "sonde/cursor.h"

#define OFFLOAD_LIBRARY "libsonde-inject.so"
#define OFFLOAD_NAME_MAX_BYTES 4096

enum offload_api {
	OFFLOAD_OPENCL = 1,
};

enum offload_kind {
	OFFLOAD_KERNEL = 1,
	OFFLOAD_TO_DEVICE,
	OFFLOAD_FROM_DEVICE,
	OFFLOAD_ON_DEVICE,
	OFFLOAD_FILL,
	OFFLOAD_MAP,
	OFFLOAD_UNMAP,
	OFFLOAD_MIGRATE,
	OFFLOAD_HOST_COPY,
};

enum offload_outcome {
	OFFLOAD_DONE = 1, // with times on the device's own clock
	OFFLOAD_TIMELESS,
	OFFLOAD_FAILED,
	OFFLOAD_WITHDRAWN, // the call failed, and so there is no task
};

// A launch is reported just before the call that makes it, and an end at some time after it.
struct offload_report {
	uint64_t launch; // a number within its process

	// Of an end.
	uint64_t outcome;
	uint64_t skew_ns; // the launch's time less the device's time of queueing; zigzag
	uint64_t wait_ns; // from queueing to start
	uint64_t run_ns;

	// Of a launch.
	uint64_t odd_ns; // what the item's time in microseconds leaves out
	uint64_t kind;
	uint64_t name, device; // as a TaskName defines them
	uint64_t queue, bytes;
	uint64_t global[3], local[3]; // 0 for none
};

#define OFFLOAD_NUMBERS (sizeof(struct offload_report) / sizeof(uint64_t))
#define OFFLOAD_REPORT_MAX_BYTES (10 * (1 + OFFLOAD_NUMBERS))

// A mask of the numbers that are not zero, and those. Gives the length.
static inline size_t offload_report_put(uint8_t out[OFFLOAD_REPORT_MAX_BYTES],
					const struct offload_report *report)
{
	uint64_t numbers[1 + OFFLOAD_NUMBERS] = { 0 };
	size_t len = 0;
	memcpy(numbers + 1, report, sizeof(*report));
	for (size_t i = 0; i < OFFLOAD_NUMBERS; i++)
		numbers[0] |= (uint64_t)(numbers[1 + i] != 0) << i;
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		for (uint64_t rest = numbers[i]; rest; rest >>= 7)
			out[len++] = (uint8_t)(rest >= 0x80 ? rest | 0x80 : rest);
	return len;
}

static inline bool offload_report_parse(struct cursor in, struct offload_report *report)
{
	uint64_t numbers[OFFLOAD_NUMBERS];
	uint64_t present = cursor_varint(&in);
	for (size_t i = 0; i < OFFLOAD_NUMBERS; i++)
		numbers[i] = present >> i & 1 ? cursor_varint(&in) : 0;
	memcpy(report, numbers, sizeof(*report));
	return !in.failed;
}
