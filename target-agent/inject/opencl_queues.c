#include "target-agent/inject/opencl_queues.h"

#include <search.h>

#define DEVICES_MAX 64
#define NVIDIA_PCI_BUS 0x4008 // of cl_nv_device_attribute_query

static void *tree;
static struct queue *newest;
static uint32_t count;

static int handle_compare(const void *left, const void *right)
{
	return ORDER((uintptr_t) * (const cl_command_queue *)left,
		     (uintptr_t) * (const cl_command_queue *)right);
}

struct queue *queue_find(cl_command_queue handle)
{
	library_lock();
	struct queue **found = tfind(&handle, &tree, handle_compare);
	struct queue *queue = found ? *found : NULL;
	library_unlock();
	return queue;
}

struct queue *queue_newest(void)
{
	return ATOMIC_GET(&newest);
}

struct queue *queue_of_event(cl_event event)
{
	cl_command_queue handle = NULL;
	driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(handle), &handle, NULL);
	return handle ? queue_find(handle) : NULL;
}

static struct queue *queue_add(cl_command_queue handle, bool hides_profiling)
{
	struct queue *made = handle ? calloc(1, sizeof(*made)) : NULL;
	if (!made)
		return NULL;
	made->handle = handle;
	library_lock();
	struct queue **found = tsearch(made, &tree, handle_compare);
	struct queue *queue = found ? *found : NULL;
	if (queue == made) {
		made->older = newest;
		ATOMIC_SET(&newest, MEM_TAKE(made));
	}
	if (queue) {
		queue->number = ++count;
		queue->named_in = 0;
		queue->hides_profiling = hides_profiling;
		queue->asked_count = 0;
	}
	library_unlock();
	free(made);
	return queue;
}

#define DEVICE_GET(device, name, out) \
	(driver.clGetDeviceInfo(device, name, sizeof(*(out)), out, NULL) == CL_SUCCESS)

// Its address on the bus, which is the same in every process, or else its place in its platform.
static uint64_t device_place(cl_device_id device)
{
	cl_device_pci_bus_info_khr bus = { 0 };
	cl_platform_id platform;
	cl_device_id all[DEVICES_MAX];
	cl_uint len = 0;
	if (DEVICE_GET(device, CL_DEVICE_PCI_BUS_INFO_KHR, &bus) ||
	    DEVICE_GET(device, NVIDIA_PCI_BUS, &bus.pci_bus))
		return (uint64_t)bus.pci_domain << 16 | bus.pci_bus << 8 | bus.pci_device << 3 |
		       bus.pci_function;
	if (DEVICE_GET(device, CL_DEVICE_PLATFORM, &platform))
		driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, DEVICES_MAX, all, &len);
	for (cl_uint i = 0; i < MIN(len, DEVICES_MAX); i++)
		if (all[i] == device)
			return i;
	return 0;
}

__attribute__((noinline)) static uint32_t device_name(cl_device_id device)
{
	char name[256] = "";
	cl_device_type type = 0;
	for (cl_device_id whole;
	     DEVICE_GET(device, CL_DEVICE_PARENT_DEVICE, &whole) && whole && whole != device;)
		device = whole;
	driver.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof(name) - 1, name, NULL);
	driver.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof(type), &type, NULL);
	return channel_device(name, OFFLOAD_OPENCL, type & CL_DEVICE_TYPE_GPU,
			      device_place(device));
}

struct queue *queue_adopt(cl_command_queue handle)
{
	struct queue *queue = queue_find(handle);
	cl_device_id device;
	if (queue && ATOMIC_GET(&queue->named_in) == channel_process())
		return queue;
	if (driver.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof(device), &device, NULL))
		return NULL;
	queue = queue ? queue : queue_add(handle, false);
	if (!queue)
		return NULL;
	uint32_t name = device_name(device);
	ATOMIC_SET(&queue->device, name);
	ATOMIC_SET(&queue->named_in, name ? channel_process() : 0);
	return queue;
}

static bool needs_profiling(cl_command_queue_properties properties)
{
	return !(properties & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) &&
	       channel_state() != INLET_CLOSED;
}

// Whatever goes wrong with profiling on, the program gets the answer to what it asked.
HOOK_OR(NULL, cl_command_queue, clCreateCommandQueue,
	(cl_context context, cl_device_id device, cl_command_queue_properties properties,
	 cl_int *status),
	(context, device, properties, status))
{
	cl_command_queue handle = NULL;
	if (needs_profiling(properties))
		handle = driver.clCreateCommandQueue(
			context, device, properties | CL_QUEUE_PROFILING_ENABLE, status);
	bool hides = handle;
	if (!handle)
		handle = driver.clCreateCommandQueue(context, device, properties, status);
	queue_add(handle, hides);
	return handle;
}

// Copies the list with profiling on; false if it needs no change. `len` counts its last 0.
static bool properties_amend(const cl_queue_properties *asked, size_t *len,
			     cl_queue_properties amended[QUEUE_PROPERTIES_MAX + 2])
{
	size_t at = 0;
	size_t flags_at = 0;
	for (; asked && asked[at]; at += 2) {
		if (at + 3 > QUEUE_PROPERTIES_MAX)
			return false;
		memcpy(amended + at, asked + at, 2 * sizeof(*asked));
		flags_at = asked[at] == CL_QUEUE_PROPERTIES ? at + 1 : flags_at;
	}
	*len = asked ? at + 1 : 0;
	if (!flags_at) {
		amended[at] = CL_QUEUE_PROPERTIES;
		flags_at = at + 1;
	}
	if (!needs_profiling(amended[flags_at]))
		return false;
	amended[flags_at] |= CL_QUEUE_PROFILING_ENABLE;
	return true;
}

HOOK_OR(NULL, cl_command_queue, clCreateCommandQueueWithProperties,
	(cl_context context, cl_device_id device, const cl_queue_properties *asked, cl_int *status),
	(context, device, asked, status))
{
	cl_queue_properties amended[QUEUE_PROPERTIES_MAX + 2] = { 0 };
	cl_command_queue handle = NULL;
	size_t len = 0;
	if (properties_amend(asked, &len, amended))
		handle =
			driver.clCreateCommandQueueWithProperties(context, device, amended, status);
	bool hides = handle;
	if (!handle)
		handle = driver.clCreateCommandQueueWithProperties(context, device, asked, status);
	struct queue *queue = queue_add(handle, hides);
	if (queue && hides && len) {
		memcpy(queue->asked, asked, len * sizeof(*asked));
		queue->asked_count = len;
	}
	return handle;
}

HOOK(clGetCommandQueueInfo,
     (cl_command_queue handle, cl_command_queue_info name, size_t room, void *out, size_t *bytes),
     (handle, name, room, out, bytes))
{
	const struct queue *queue = queue_find(handle);
	bool hides = queue && queue->hides_profiling;
	bool is_list = hides && name == CL_QUEUE_PROPERTIES_ARRAY;
	cl_int status =
		driver.clGetCommandQueueInfo(handle, name, is_list ? 0 : room, is_list ? NULL : out,
					     is_list ? &(size_t){ 0 } : bytes);
	if (status != CL_SUCCESS || !hides)
		return status;
	if (name == CL_QUEUE_PROPERTIES && out)
		*(cl_command_queue_properties *)out &= ~CL_QUEUE_PROFILING_ENABLE;
	if (!is_list)
		return CL_SUCCESS;
	size_t len = queue->asked_count * sizeof(*queue->asked);
	if (out && room < len)
		return CL_INVALID_VALUE;
	if (out)
		memcpy(out, queue->asked, len);
	if (bytes)
		*bytes = len;
	return CL_SUCCESS;
}

HOOK(clSetCommandQueueProperty,
     (cl_command_queue handle, cl_command_queue_properties properties, cl_bool enable,
      cl_command_queue_properties *before),
     (handle, properties, enable, before))
{
	struct queue *queue = queue_find(handle);
	cl_command_queue_properties kept = queue && !enable ? CL_QUEUE_PROFILING_ENABLE : 0;
	cl_int status =
		driver.clSetCommandQueueProperty(handle, properties & ~kept, enable, before);
	if (status != CL_SUCCESS || !queue)
		return status;
	if (before && queue->hides_profiling)
		*before &= ~CL_QUEUE_PROFILING_ENABLE;
	if (properties & CL_QUEUE_PROFILING_ENABLE)
		queue->hides_profiling = !enable;
	return CL_SUCCESS;
}

HOOK(clGetEventProfilingInfo,
     (cl_event event, cl_profiling_info name, size_t room, void *out, size_t *bytes),
     (event, name, room, out, bytes))
{
	const struct queue *queue = queue_of_event(event);
	return queue && queue->hides_profiling
		       ? CL_PROFILING_INFO_NOT_AVAILABLE
		       : driver.clGetEventProfilingInfo(event, name, room, out, bytes);
}
