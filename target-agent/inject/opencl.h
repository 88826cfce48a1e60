// The library's two ways into an OpenCL program: as a layer, and preloaded in front of the loader.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>

#include "target-agent/inject/channel.h"

// clang-format off
#define OPENCL_HOOKED(X) \
	X(clCreateCommandQueue) X(clCreateCommandQueueWithProperties) X(clGetCommandQueueInfo) \
	X(clSetCommandQueueProperty) X(clGetEventProfilingInfo) X(clFinish) X(clWaitForEvents) \
	X(clSVMAlloc) X(clSVMFree) X(clEnqueueSVMFree) \
	X(clEnqueueNDRangeKernel) X(clEnqueueTask) X(clEnqueueNativeKernel) \
	X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer) \
	X(clEnqueueReadBufferRect) X(clEnqueueWriteBufferRect) X(clEnqueueCopyBufferRect) \
	X(clEnqueueReadImage) X(clEnqueueWriteImage) X(clEnqueueCopyImage) X(clEnqueueFillImage) \
	X(clEnqueueCopyImageToBuffer) X(clEnqueueCopyBufferToImage) X(clEnqueueMigrateMemObjects) \
	X(clEnqueueMapBuffer) X(clEnqueueMapImage) X(clEnqueueUnmapMemObject) \
	X(clEnqueueSVMMemcpy) X(clEnqueueSVMMemFill) X(clEnqueueSVMMap) X(clEnqueueSVMUnmap) \
	X(clEnqueueSVMMigrateMem)
#define OPENCL_CALLED(X) \
	X(clGetDeviceIDs) X(clGetDeviceInfo) X(clGetKernelInfo) X(clGetImageInfo) \
	X(clGetMemObjectInfo) X(clGetEventInfo) X(clRetainEvent) X(clReleaseEvent) \
	X(clSetEventCallback)
// clang-format on

#define HOOK_DECLARE(name) __typeof__(name) hook_##name;
OPENCL_HOOKED(HOOK_DECLARE)

// What the hooks call.
extern cl_icd_dispatch driver;

// Where a call to a preloaded function goes: to the hooks, or if the loader has taken the library
// as a layer too, to the loader. `caller` is an address in the calling code.
const cl_icd_dispatch *preloaded_route(const void *caller);

// Defines an exported function, and begins its hook. Where the loader lacks that function, a
// program that looks for it finds ours, and gets `absent`.
#define HOOK_OR(absent, type, name, parameters, arguments) \
	EXPORTED __typeof__(name) exported_##name __asm__(#name); \
	type exported_##name parameters \
	{ \
		const cl_icd_dispatch *route = preloaded_route(__builtin_return_address(0)); \
		return route->name ? route->name arguments : (absent); \
	} \
	type hook_##name parameters

#define HOOK(name, parameters, arguments) \
	HOOK_OR(CL_INVALID_OPERATION, cl_int, name, parameters, arguments)
