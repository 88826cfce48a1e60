// An OpenCL program that is bound by what its argument names: "host", "transfers" or "device". It
// goes on until that has clearly taken most of its life, and prints its events' seconds.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

#define BYTES (32 << 20)

static const char *source = "kernel void churn(global uint *out, uint turns) {"
			    "  uint x = get_global_id(0);"
			    "  while (turns--) x = x * x + turns;"
			    "  out[get_global_id(0)] = x; }";

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds_of(cl_event event)
{
	cl_ulong start = 0;
	cl_ulong end = 0;
	if (clWaitForEvents(1, &event) != CL_SUCCESS)
		exit(1);
	clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof(start), &start, NULL);
	clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(end), &end, NULL);
	clReleaseEvent(event);
	return (double)(end - start) / 1e9;
}

KEPT static double prepare(void)
{
	double began = now();
	SPIN_FOR(0.05);
	return now() - began;
}

int main(int argc, char **argv)
{
	static char data[BYTES];
	double began = now();
	const char *bound = argc > 1 ? argv[1] : "";
	cl_platform_id platform = NULL;
	cl_device_id device = NULL;
	clGetPlatformIDs(1, &platform, NULL);
	clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	cl_command_queue queue =
		clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
	cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
	cl_kernel kernel = clCreateKernel(program, "churn", NULL);
	cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
	cl_uint turns = strcmp(bound, "device") == 0 ? 1000000 : 1;
	size_t bytes = strcmp(bound, "transfers") == 0 ? BYTES : 64;
	size_t items = 64;
	clSetKernelArg(kernel, 0, sizeof(cl_mem), (void *)&buffer);
	clSetKernelArg(kernel, 1, sizeof(turns), &turns);
	double host = 0;
	double copies = 0;
	double kernels = 0;
	do {
		cl_event event = NULL;
		host += strcmp(bound, "host") == 0 ? prepare() : 0;
		clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, bytes, data, 0, NULL, &event);
		copies += seconds_of(event);
		clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event);
		kernels += seconds_of(event);
	} while (*bound && host + copies + kernels < 0.6 * (now() - began) + 0.1 &&
		 now() < began + 20);
	printf("%f %f\n", kernels, copies);
	return 0;
}
