// What the OpenCL workloads share: a context, and a kernel that takes as long as it is told.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "work.h"

#define CELLS 4096

#define MUST(call) must(call, __LINE__)
#define MADE(function, ...) \
	({ \
		cl_int status_; \
		__auto_type made_ = function(__VA_ARGS__, &status_); \
		MUST(status_); \
		made_; \
	})

static cl_device_id devices[2];
static cl_uint device_count;
static cl_context context;
static cl_program program;

static inline void must(cl_int status, int line)
{
	if (status == CL_SUCCESS)
		return;
	fprintf(stderr, "OpenCL error %d in line %d\n", status, line);
	exit(2);
}

static inline cl_ulong now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (cl_ulong)now.tv_sec * 1000000000 + (cl_ulong)now.tv_nsec;
}

static inline void opencl_begin(void)
{
	const char *source =
		"#define KERNEL(name) kernel void name(global uint *cells, uint rounds) {"
		"  uint x = cells[get_global_id(0)];"
		"  while (rounds--) x = (x ^ x >> 7) * 1664525 + 1013904223;"
		"  cells[get_global_id(0)] = x; }\n"
		"KERNEL(churn) KERNEL(stir)";
	cl_platform_id platform;
	MUST(clGetPlatformIDs(1, &platform, NULL));
	MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, &device_count));
	device_count = device_count < 2 ? device_count : 2;
	context = MADE(clCreateContext, NULL, device_count, devices, NULL, NULL);
	program = MADE(clCreateProgramWithSource, context, 1, &source, NULL);
	MUST(clBuildProgram(program, 0, NULL, "", NULL, NULL));
}

static inline cl_mem cells_make(void)
{
	static cl_uint zeros[CELLS];
	return MADE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof(zeros), zeros);
}

static inline cl_kernel kernel_make(const char *name, cl_mem cells, cl_uint rounds)
{
	cl_kernel kernel = MADE(clCreateKernel, program, name);
	MUST(clSetKernelArg(kernel, 0, sizeof(cells), &cells));
	MUST(clSetKernelArg(kernel, 1, sizeof(rounds), &rounds));
	return kernel;
}

// `after` and `event` may be NULL.
static inline __attribute__((always_inline)) void
kernel_run(cl_command_queue queue, cl_kernel kernel, size_t cells, cl_event after, cl_event *event)
{
	MUST(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &cells, &(size_t){ 64 }, after != NULL,
				    after ? &after : NULL, event));
}
