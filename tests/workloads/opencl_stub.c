// A loader and a device in one, for machines that have neither. It takes layers if LAYERS is
// defined. A kernel is over at once, and lasts KERNEL_NS by a clock that is years off.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)

#define KERNEL_NS 1000
#define HANDLE ((void *)&table)

struct _cl_event {
	cl_ulong queued_ns;
	int references;
};

static cl_icd_dispatch table;
static const cl_icd_dispatch *top = &table;

// The program's calls go through the layers. The table has what they call in the end.
#define ENTRY(type, name, parameters, arguments) \
	static type own_##name parameters; \
	__attribute__((constructor)) static void list_##name(void) \
	{ \
		table.name = own_##name; \
	} \
	type name parameters \
	{ \
		return top->name arguments; \
	} \
	static type own_##name parameters

#define QUERY(name, type, key_type) \
	ENTRY(cl_int, name, (type object, key_type key, size_t room, void *out, size_t *bytes), \
	      (object, key, room, out, bytes))
#define ANSWER(type, value) answer(&(type){ value }, sizeof(type), room, out)
#define SUCCEEDS(name, parameters, arguments) \
	ENTRY(cl_int, name, parameters, arguments) \
	{ \
		return CL_SUCCESS; \
	}
#define MAKES(type, name, parameters, arguments) \
	ENTRY(type, name, parameters, arguments) \
	{ \
		*status = CL_SUCCESS; \
		return HANDLE; \
	}

static cl_int answer(const void *value, size_t bytes, size_t room, void *out)
{
	if (room < bytes)
		return CL_INVALID_VALUE;
	memcpy(out, value, bytes);
	return CL_SUCCESS;
}

static cl_ulong device_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return ((cl_ulong)now.tv_sec + 300000000) * 1000000000 + (cl_ulong)now.tv_nsec;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
#ifdef LAYERS
	char *list = getenv("OPENCL_LAYERS");
	void *layer = list ? dlopen(list, RTLD_LAZY) : NULL;
	if (layer)
		((pfn_clInitLayer)dlsym(layer, "clInitLayer"))(sizeof(table) / sizeof(void *),
							       &table, &(cl_uint){ 0 }, &top);
#endif
	*platforms = HANDLE;
	return CL_SUCCESS;
}

ENTRY(cl_int, clGetDeviceIDs,
      (cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *all,
       cl_uint *count),
      (platform, type, room, all, count))
{
	*all = HANDLE;
	*count = 1;
	return CL_SUCCESS;
}

QUERY(clGetDeviceInfo, cl_device_id, cl_device_info)
{
	return key == CL_DEVICE_NAME   ? answer("Stub", sizeof("Stub"), room, out)
	       : key == CL_DEVICE_TYPE ? ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU)
				       : CL_INVALID_VALUE;
}

QUERY(clGetCommandQueueInfo, cl_command_queue, cl_command_queue_info)
{
	return ANSWER(void *, HANDLE);
}

QUERY(clGetKernelInfo, cl_kernel, cl_kernel_info)
{
	return answer("churn", sizeof("churn"), room, out);
}

QUERY(clGetEventInfo, cl_event, cl_event_info)
{
	return key == CL_EVENT_COMMAND_QUEUE ? ANSWER(void *, HANDLE) : ANSWER(cl_int, CL_COMPLETE);
}

QUERY(clGetEventProfilingInfo, cl_event, cl_profiling_info)
{
	return ANSWER(cl_ulong,
		      object->queued_ns + (key == CL_PROFILING_COMMAND_END ? KERNEL_NS : 0));
}

ENTRY(cl_int, clEnqueueNDRangeKernel,
      (cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
       const size_t *global, const size_t *local, cl_uint count, const cl_event *waits,
       cl_event *event),
      (queue, kernel, dimensions, offset, global, local, count, waits, event))
{
	cl_ulong queued_ns = device_ns();
	while (device_ns() < queued_ns + KERNEL_NS)
		;
	if (event && (*event = malloc(sizeof(**event))) != NULL)
		**event = (struct _cl_event){ queued_ns, 1 };
	return CL_SUCCESS;
}

ENTRY(cl_int, clRetainEvent, (cl_event event), (event))
{
	event->references++;
	return CL_SUCCESS;
}

ENTRY(cl_int, clReleaseEvent, (cl_event event), (event))
{
	if (!--event->references)
		free(event);
	return CL_SUCCESS;
}

ENTRY(cl_int, clSetEventCallback,
      (cl_event event, cl_int state, void (*callback)(cl_event, cl_int, void *), void *data),
      (event, state, callback, data))
{
	callback(event, state, data);
	return CL_SUCCESS;
}

// clang-format off
SUCCEEDS(clFinish, (cl_command_queue queue), (queue))
SUCCEEDS(clFlush, (cl_command_queue queue), (queue))
SUCCEEDS(clSetUserEventStatus, (cl_event event, cl_int state), (event, state))
SUCCEEDS(clSetKernelArg, (cl_kernel kernel, cl_uint place, size_t size, const void *value),
	 (kernel, place, size, value))
SUCCEEDS(clBuildProgram,
	 (cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
	  void (*notify)(cl_program, void *), void *data),
	 (program, count, devices, options, notify, data))
MAKES(cl_context, clCreateContext,
      (const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
       void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status),
      (properties, count, devices, notify, data, status))
MAKES(cl_program, clCreateProgramWithSource,
      (cl_context context, cl_uint count, const char **texts, const size_t *sizes, cl_int *status),
      (context, count, texts, sizes, status))
MAKES(cl_kernel, clCreateKernel, (cl_program program, const char *name, cl_int *status),
      (program, name, status))
MAKES(cl_mem, clCreateBuffer,
      (cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status),
      (context, flags, size, host, status))
MAKES(cl_event, clCreateUserEvent, (cl_context context, cl_int *status), (context, status))
MAKES(cl_command_queue, clCreateCommandQueue,
      (cl_context context, cl_device_id device, cl_command_queue_properties flags, cl_int *status),
      (context, device, flags, status))
// clang-format on
// NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)
