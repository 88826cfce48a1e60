#include "target-agent/inject/opencl.h"

#include <dlfcn.h>

#define SLOTS (sizeof(cl_icd_dispatch) / sizeof(void *))

cl_icd_dispatch driver;

static cl_icd_dispatch hooks, loader;
static bool is_layer, has_loader;

static void hooks_fill(const cl_icd_dispatch *below)
{
	driver = hooks = *below;
#define HOOK_INSTALL(name) hooks.name = driver.name ? hook_##name : NULL;
	OPENCL_HOOKED(HOOK_INSTALL)
}

// The file that holds some code, kept loaded from now on; NULL for the program itself.
static void *library_at(const void *code)
{
	Dl_info info;
	void *library =
		dladdr(code, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	dlerror();
	return library;
}

EXPORTED cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
			       size_t *param_value_size_ret)
{
	static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
	static const char name[] = "sonde";
	size_t bytes = param_name == CL_LAYER_NAME ? sizeof(name) : sizeof(version);
	if ((param_name != CL_LAYER_API_VERSION && param_name != CL_LAYER_NAME) ||
	    (param_value && param_value_size < bytes))
		return CL_INVALID_VALUE;
	if (param_value)
		memcpy(param_value, param_name == CL_LAYER_NAME ? (const void *)name : &version,
		       bytes);
	if (param_value_size_ret)
		*param_value_size_ret = bytes;
	return CL_SUCCESS;
}

// A process may hold two loaders. The agent lists this layer first, so below it each has only the
// drivers, and the first one's table serves both.
EXPORTED cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
			    cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
	cl_icd_dispatch below = { 0 };
	if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret ||
	    channel_state() == INLET_CLOSED)
		return CL_INVALID_VALUE;
	memcpy(&below, target_dispatch, MIN(num_entries, SLOTS) * sizeof(void *));
	if (below.clFinish == hook_clFinish) // it is listed twice
		return CL_INVALID_VALUE;
	library_at((const void *)below.clFinish);
	library_lock();
	if (!is_layer)
		hooks_fill(&below);
	ATOMIC_SET(&is_layer, true);
	library_unlock();
	*num_entries_ret = (cl_uint)MIN(num_entries, SLOTS);
	*layer_dispatch_ret = &hooks;
	return CL_SUCCESS;
}

// The loader is next in the program's own scope, or else among what a plug-in brought along.
static void loader_find(const void *caller)
{
	cl_icd_dispatch found = { 0 };
	void *code = dlsym(RTLD_NEXT, "clGetEventInfo");
	void *library = code ? NULL : library_at(caller);
	if (!code && (!library || !dlsym(library, "clGetEventInfo")))
		library = dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD);
#define LOADER_FIND(name) \
	found.name = (__typeof__(found.name))dlsym(code ? RTLD_NEXT : library, #name);
	if (code || library) {
		OPENCL_HOOKED(LOADER_FIND)
		OPENCL_CALLED(LOADER_FIND)
	}
	dlerror();
	library_lock();
	if (!has_loader && found.clGetEventInfo) {
		loader = found;
		if (!is_layer)
			hooks_fill(&found);
		ATOMIC_SET(&has_loader, true);
	}
	library_unlock();
}

const cl_icd_dispatch *preloaded_route(const void *caller)
{
	if (!ATOMIC_GET(&has_loader))
		loader_find(caller);
	return ATOMIC_GET(&is_layer) || !loader.clSetEventCallback ? &loader : &hooks;
}
