// The hooks of kernels, and of transfers whose arguments say all about them.
#include "target-agent/inject/opencl_commands.h"

// Out of line, so that its buffer is no part of the launch's stack.
__attribute__((noinline)) static uint32_t kernel_name(cl_kernel kernel)
{
	char name[OFFLOAD_NAME_MAX_BYTES];
	return driver.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof(name), name, NULL)
		       ? 0
		       : channel_name(name);
}

static cl_event *kernel_launch(struct command *command, cl_kernel kernel, cl_uint dimensions,
			       const size_t *global, const size_t *local, cl_event *event)
{
	command->task.kind = OFFLOAD_KERNEL;
	command->task.name = kernel_name(kernel);
	for (cl_uint i = 0; dimensions <= ARRAY_LEN(command->task.global) && i < dimensions; i++) {
		command->task.global[i] = global ? global[i] : 0;
		command->task.local[i] = local ? local[i] : 0;
	}
	return command_launch(command, event);
}

HOOK(clEnqueueNDRangeKernel,
     (cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
      const size_t *global, const size_t *local, WAITS),
     (queue, kernel, dimensions, offset, global, local, WAITED))
{
	struct command command;
	if (command_begin(&command, queue))
		event = kernel_launch(&command, kernel, dimensions, global, local, event);
	return command_end(&command,
			   driver.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global,
							 local, WAITED),
			   false);
}

HOOK(clEnqueueTask, (cl_command_queue queue, cl_kernel kernel, WAITS), (queue, kernel, WAITED))
{
	struct command command;
	const size_t one = 1;
	if (command_begin(&command, queue))
		event = kernel_launch(&command, kernel, 1, &one, &one, event);
	return command_end(&command, driver.clEnqueueTask(queue, kernel, WAITED), false);
}

cl_event *transfer_launch(struct command *command, const char *name, enum offload_kind kind,
			  uint64_t bytes, cl_event *event)
{
	command->task.kind = kind;
	command->task.name = channel_name(name);
	command->task.bytes = bytes;
	return command_launch(command, event);
}

static uint64_t region_size(const size_t *region)
{
	return region ? (uint64_t)region[0] * region[1] * region[2] : 0;
}

uint64_t image_bytes(cl_mem image, const size_t *region)
{
	size_t pixel = 0;
	driver.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof(pixel), &pixel, NULL);
	return pixel * region_size(region);
}

static uint64_t objects_bytes(cl_uint count, const cl_mem *objects)
{
	uint64_t sum = 0;
	for (cl_uint i = 0; objects && i < count; i++) {
		size_t bytes = 0;
		driver.clGetMemObjectInfo(objects[i], CL_MEM_SIZE, sizeof(bytes), &bytes, NULL);
		sum += bytes;
	}
	return sum;
}

#define PITCHES size_t row, size_t slice, size_t other_row, size_t other_slice
#define PITCHED row, slice, other_row, other_slice

// clang-format off
TIMED(clEnqueueNativeKernel, OFFLOAD_KERNEL, 0, false,
      (cl_command_queue queue, void(CL_CALLBACK *run)(void *), void *block, size_t size,
       cl_uint count, const cl_mem *objects, const void **places, WAITS),
      (queue, run, block, size, count, objects, places, WAITED))
TIMED(clEnqueueReadBuffer, OFFLOAD_FROM_DEVICE, size, blocking,
      (cl_command_queue queue, cl_mem from, cl_bool blocking, size_t at, size_t size, void *to,
       WAITS),
      (queue, from, blocking, at, size, to, WAITED))
TIMED(clEnqueueWriteBuffer, OFFLOAD_TO_DEVICE, size, blocking,
      (cl_command_queue queue, cl_mem to, cl_bool blocking, size_t at, size_t size,
       const void *from, WAITS),
      (queue, to, blocking, at, size, from, WAITED))
TIMED(clEnqueueCopyBuffer, OFFLOAD_ON_DEVICE, size, false,
      (cl_command_queue queue, cl_mem from, cl_mem to, size_t from_at, size_t to_at, size_t size,
       WAITS),
      (queue, from, to, from_at, to_at, size, WAITED))
TIMED(clEnqueueFillBuffer, OFFLOAD_FILL, size, false,
      (cl_command_queue queue, cl_mem to, const void *pattern, size_t pattern_size, size_t at,
       size_t size, WAITS),
      (queue, to, pattern, pattern_size, at, size, WAITED))
TIMED(clEnqueueReadBufferRect, OFFLOAD_FROM_DEVICE, region_size(region), blocking,
      (cl_command_queue queue, cl_mem from, cl_bool blocking, const size_t *from_at,
       const size_t *to_at, const size_t *region, PITCHES, void *to, WAITS),
      (queue, from, blocking, from_at, to_at, region, PITCHED, to, WAITED))
TIMED(clEnqueueWriteBufferRect, OFFLOAD_TO_DEVICE, region_size(region), blocking,
      (cl_command_queue queue, cl_mem to, cl_bool blocking, const size_t *to_at,
       const size_t *from_at, const size_t *region, PITCHES, const void *from, WAITS),
      (queue, to, blocking, to_at, from_at, region, PITCHED, from, WAITED))
TIMED(clEnqueueCopyBufferRect, OFFLOAD_ON_DEVICE, region_size(region), false,
      (cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_at, const size_t *to_at,
       const size_t *region, PITCHES, WAITS),
      (queue, from, to, from_at, to_at, region, PITCHED, WAITED))
TIMED(clEnqueueReadImage, OFFLOAD_FROM_DEVICE, image_bytes(from, region), blocking,
      (cl_command_queue queue, cl_mem from, cl_bool blocking, const size_t *at,
       const size_t *region, size_t row, size_t slice, void *to, WAITS),
      (queue, from, blocking, at, region, row, slice, to, WAITED))
TIMED(clEnqueueWriteImage, OFFLOAD_TO_DEVICE, image_bytes(to, region), blocking,
      (cl_command_queue queue, cl_mem to, cl_bool blocking, const size_t *at, const size_t *region,
       size_t row, size_t slice, const void *from, WAITS),
      (queue, to, blocking, at, region, row, slice, from, WAITED))
TIMED(clEnqueueCopyImage, OFFLOAD_ON_DEVICE, image_bytes(from, region), false,
      (cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_at, const size_t *to_at,
       const size_t *region, WAITS),
      (queue, from, to, from_at, to_at, region, WAITED))
TIMED(clEnqueueFillImage, OFFLOAD_FILL, image_bytes(to, region), false,
      (cl_command_queue queue, cl_mem to, const void *color, const size_t *at,
       const size_t *region, WAITS),
      (queue, to, color, at, region, WAITED))
TIMED(clEnqueueCopyImageToBuffer, OFFLOAD_ON_DEVICE, image_bytes(from, region), false,
      (cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_at, const size_t *region,
       size_t to_at, WAITS),
      (queue, from, to, from_at, region, to_at, WAITED))
TIMED(clEnqueueCopyBufferToImage, OFFLOAD_ON_DEVICE, image_bytes(to, region), false,
      (cl_command_queue queue, cl_mem from, cl_mem to, size_t from_at, const size_t *to_at,
       const size_t *region, WAITS),
      (queue, from, to, from_at, to_at, region, WAITED))
TIMED(clEnqueueMigrateMemObjects, OFFLOAD_MIGRATE, objects_bytes(count, objects), false,
      (cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_mem_migration_flags flags,
       WAITS),
      (queue, count, objects, flags, WAITED))
TIMED(clEnqueueSVMMemFill, OFFLOAD_FILL, size, false,
      (cl_command_queue queue, void *to, const void *pattern, size_t pattern_size, size_t size,
       WAITS),
      (queue, to, pattern, pattern_size, size, WAITED))
// clang-format on
