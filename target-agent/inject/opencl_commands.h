// What the hooks of transfers share.
#pragma once

#include "target-agent/inject/opencl_pending.h"

// command_launch(), for a task that has the name of its call.
cl_event *transfer_launch(struct command *command, const char *name, enum offload_kind kind,
			  uint64_t bytes, cl_event *event);

uint64_t image_bytes(cl_mem image, const size_t *region);

// In a hook with `queue` and `event` among its parameters: declares `command`, and launches it.
#define TRANSFER_BEGIN(name, kind, bytes) \
	struct command command; \
	if (command_begin(&command, queue)) \
	event = transfer_launch(&command, #name, kind, bytes, event)

#define TIMED(name, kind, bytes, blocking, parameters, arguments) \
	HOOK(name, parameters, arguments) \
	{ \
		TRANSFER_BEGIN(name, kind, bytes); \
		return command_end(&command, driver.name arguments, blocking); \
	}
