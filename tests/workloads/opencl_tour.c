// Enqueues every kind of command. For each it prints "task NAME BYTES NANOSECONDS" by its own
// event, and in lines that begin with "sees", all that a profiler could have changed.
#include <pthread.h>
#include <string.h>

#include "opencl.h"

#define THREADS 3

static char host[4 * CELLS];

static void tell(const char *name, size_t bytes, cl_event event)
{
	cl_ulong start;
	cl_ulong end;
	MUST(clWaitForEvents(1, &event));
	MUST(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof(start), &start,
				     NULL));
	MUST(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(end), &end, NULL));
	MUST(clReleaseEvent(event));
	printf("task %s %zu %lu\n", name, bytes, (unsigned long)(end - start));
}

#define TOLD(bytes, function, ...) \
	({ \
		cl_event event_; \
		MUST(function(queue, __VA_ARGS__, 0, NULL, &event_)); \
		tell(#function, bytes, event_); \
	})

KEPT void buffers(cl_command_queue queue)
{
	cl_mem one = cells_make();
	cl_mem other = cells_make();
	const size_t origin[3] = { 0 };
	const size_t box[3] = { 16, 5, 3 };
	cl_event event;
	TOLD(1000, clEnqueueWriteBuffer, one, CL_TRUE, 8, 1000, host);
	TOLD(1100, clEnqueueWriteBuffer, one, CL_FALSE, 0, 1100, host);
	TOLD(1200, clEnqueueReadBuffer, one, CL_TRUE, 0, 1200, host);
	TOLD(1300, clEnqueueCopyBuffer, one, other, 0, 4, 1300);
	TOLD(1400, clEnqueueFillBuffer, one, "abc", 4, 0, 1400);
	TOLD(240, clEnqueueWriteBufferRect, one, CL_FALSE, origin, origin, box, 32, 320, 0, 0,
	     host);
	TOLD(240, clEnqueueReadBufferRect, one, CL_TRUE, origin, origin, box, 32, 320, 0, 0, host);
	TOLD(240, clEnqueueCopyBufferRect, one, other, origin, origin, box, 32, 320, 0, 0);
	TOLD(2 * sizeof(host), clEnqueueMigrateMemObjects, 2, ((cl_mem[]){ one, other }), 0);
	void *mapped = MADE(clEnqueueMapBuffer, queue, one, CL_TRUE, CL_MAP_WRITE, 64, 1500, 0,
			    NULL, &event);
	tell("clEnqueueMapBuffer", 1500, event);
	TOLD(1500, clEnqueueUnmapMemObject, one, mapped);
}

KEPT void images(cl_command_queue queue)
{
	const cl_image_format format = { CL_RGBA, CL_UNSIGNED_INT16 };
	const cl_image_desc shape = { CL_MEM_OBJECT_IMAGE2D, 32, 32 };
	const size_t origin[3] = { 0 };
	const size_t box[3] = { 10, 7, 1 };
	const size_t bytes = box[0] * box[1] * 8;
	cl_mem one = MADE(clCreateImage, context, 0, &format, &shape, NULL);
	cl_mem other = MADE(clCreateImage, context, 0, &format, &shape, NULL);
	cl_mem buffer = cells_make();
	cl_event event;
	size_t pitch;
	TOLD(bytes, clEnqueueWriteImage, one, CL_FALSE, origin, box, 0, 0, host);
	TOLD(bytes, clEnqueueReadImage, one, CL_TRUE, origin, box, 0, 0, host);
	TOLD(bytes, clEnqueueCopyImage, one, other, origin, origin, box);
	TOLD(bytes, clEnqueueFillImage, one, ((cl_uint[]){ 1, 2, 3, 4 }), origin, box);
	TOLD(bytes, clEnqueueCopyImageToBuffer, one, buffer, origin, box, 0);
	TOLD(bytes, clEnqueueCopyBufferToImage, buffer, one, 0, origin, box);
	void *mapped = MADE(clEnqueueMapImage, queue, one, CL_TRUE, CL_MAP_READ, origin, box,
			    &pitch, NULL, 0, NULL, &event);
	tell("clEnqueueMapImage", bytes, event);
	TOLD(bytes, clEnqueueUnmapMemObject, one, mapped);
}

KEPT void shared_memory(cl_command_queue queue)
{
	char *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 8192, 0);
	TOLD(100, clEnqueueSVMMemcpy, CL_FALSE, shared + 10, host, 100);
	TOLD(200, clEnqueueSVMMemcpy, CL_TRUE, host, shared + 10, 200);
	TOLD(400, clEnqueueSVMMemcpy, CL_FALSE, shared + 4096, shared, 400);
	TOLD(800, clEnqueueSVMMemFill, shared, "abc", 4, 800);
	TOLD(1600, clEnqueueSVMMap, CL_TRUE, CL_MAP_READ, shared, 1600);
	TOLD(1600, clEnqueueSVMUnmap, shared);
	TOLD(8192, clEnqueueSVMMigrateMem, 1, ((const void *[]){ shared }), NULL, 0);
	clSVMFree(context, shared);
}

KEPT void *churner(void *number)
{
	const cl_queue_properties loose[] = {
		CL_QUEUE_PROPERTIES,
		CL_QUEUE_PROFILING_ENABLE | (number ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), 0
	};
	cl_command_queue queue = MADE(clCreateCommandQueueWithProperties, context,
				      devices[(size_t)number / 2 % device_count], loose);
	cl_event events[20];
	for (size_t i = 0; i < 20; i++)
		kernel_run(queue, kernel_make("churn", cells_make(), 200), CELLS, NULL, &events[i]);
	for (size_t i = 0; i < 20; i++)
		tell("churn", 0, events[i]);
	MUST(clReleaseCommandQueue(queue));
	return NULL;
}

// Five kernels that this program cannot time, and calls that fail.
KEPT void unprofiled(cl_command_queue queue)
{
	cl_mem cells = cells_make();
	cl_kernel kernel = kernel_make("stir", cells, 10);
	cl_event gate = MADE(clCreateUserEvent, context);
	cl_event event = NULL;
	cl_ulong numbers[8] = { 0 };
	size_t bytes = 0;
	printf("sees %d",
	       clEnqueueReadBuffer(queue, cells, CL_TRUE, 1, sizeof(host), host, 0, NULL, &event));
	printf(" %d %d", event != NULL,
	       clEnqueueNDRangeKernel(queue, kernel, 9, NULL, NULL, NULL, 0, NULL, NULL));
	printf(" %d\n", clEnqueueReadBuffer(NULL, cells, CL_TRUE, 0, 1, host, 0, NULL, NULL));
	for (int i = 0; i < 5; i++)
		kernel_run(queue, kernel, CELLS, gate, i == 4 ? &event : NULL);
	MUST(clSetUserEventStatus(gate, CL_COMPLETE));
	MUST(clFinish(queue));
	printf("sees %d",
	       clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, numbers, NULL));
	MUST(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, 8, numbers, NULL));
	MUST(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 56, numbers + 1, &bytes));
	printf(" %lx %zu %lx %lx\n", numbers[0], bytes, numbers[1], numbers[2]);
	cl_uint result;
	MUST(clEnqueueReadBuffer(queue, cells, CL_TRUE, 0, sizeof(result), &result, 0, NULL, NULL));
	printf("sees %u\ntask clEnqueueReadBuffer 4 0\n", result);
}

int main(void)
{
	pthread_t threads[THREADS];
	const cl_queue_properties plain[] = { CL_QUEUE_PROPERTIES, 0, 0 };
	opencl_begin();
	cl_command_queue queue =
		MADE(clCreateCommandQueue, context, devices[0], CL_QUEUE_PROFILING_ENABLE);
	buffers(queue);
	images(queue);
	shared_memory(queue);
	unprofiled(MADE(clCreateCommandQueue, context, devices[0], 0));
	unprofiled(MADE(clCreateCommandQueueWithProperties, context, devices[0], NULL));
	unprofiled(MADE(clCreateCommandQueueWithProperties, context, devices[0], plain));
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, churner, (void *)i);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
