// A user's own layer, which says what it is asked for when a queue is made.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <stdio.h>

static cl_icd_dispatch own, below;

static cl_command_queue queue_make(cl_context context, cl_device_id device,
				   cl_command_queue_properties flags, cl_int *status)
{
	printf("layer sees %lu\n", (unsigned long)flags);
	return below.clCreateCommandQueue(context, device, flags, status);
}

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
		      size_t *param_value_size_ret)
{
	if (param_name != CL_LAYER_API_VERSION || param_value_size_ret ||
	    param_value_size != sizeof(cl_layer_api_version))
		return CL_INVALID_VALUE;
	*(cl_layer_api_version *)param_value = CL_LAYER_API_VERSION_100;
	return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
		   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
	own = below = *target_dispatch;
	own.clCreateCommandQueue = queue_make;
	*num_entries_ret = num_entries;
	*layer_dispatch_ret = &own;
	return CL_SUCCESS;
}
