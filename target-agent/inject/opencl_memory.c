// The hooks of mappings and of shared virtual memory, whose sizes only earlier calls tell.
#include <search.h>

#include "target-agent/inject/opencl_commands.h"

struct range {
	uintptr_t start, bytes;
	cl_mem object;	     // of a mapping; NULL for shared memory
	struct range *below; // an earlier mapping that gave the same pointer
};

static void *mappings, *allocations;

static int mapping_compare(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;
	return a->start != b->start ? ORDER(a->start, b->start)
				    : ORDER((uintptr_t)a->object, (uintptr_t)b->object);
}

// Ranges that overlap are equal.
static int allocation_compare(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;
	return a->start + a->bytes <= b->start ? -1 : b->start + b->bytes <= a->start;
}

static void range_add(void **tree, const void *start, size_t bytes, cl_mem object)
{
	struct range *range = start && bytes ? malloc(sizeof(*range)) : NULL;
	if (!range)
		return;
	*range = (struct range){ (uintptr_t)start, bytes, object };
	library_lock();
	struct range **slot =
		tsearch(range, tree, tree == &mappings ? mapping_compare : allocation_compare);
	if (slot && *slot != range) {
		range->below = *slot;
		*slot = range;
	}
	library_unlock();
	if (!slot)
		free(range);
}

// Gives the bytes from `start` to the end of its range, or 0.
static size_t range_find(void **tree, const void *start, cl_mem object, bool removes)
{
	struct range key = { (uintptr_t)start, 1, object };
	__auto_type compare = tree == &mappings ? mapping_compare : allocation_compare;
	library_lock();
	struct range **slot = tfind(&key, tree, compare);
	struct range *range = slot ? *slot : NULL;
	size_t bytes = range ? range->start + range->bytes - key.start : 0;
	if (range && removes && range->below)
		*slot = range->below;
	else if (range && removes)
		tdelete(&key, tree, compare);
	library_unlock();
	free(removes ? range : NULL);
	return bytes;
}

static void *mapping_end(struct command *command, void *start, size_t bytes, cl_mem object,
			 cl_bool blocking)
{
	range_add(&mappings, start, bytes, object);
	command_end(command, start ? CL_SUCCESS : CL_MAP_FAILURE, blocking);
	return start;
}

HOOK_OR(NULL, void *, clEnqueueMapBuffer,
	(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t at,
	 size_t size, WAITS, cl_int *status),
	(queue, buffer, blocking, flags, at, size, WAITED, status))
{
	TRANSFER_BEGIN(clEnqueueMapBuffer, OFFLOAD_MAP, size);
	void *start =
		driver.clEnqueueMapBuffer(queue, buffer, blocking, flags, at, size, WAITED, status);
	return mapping_end(&command, start, size, buffer, blocking);
}

HOOK_OR(NULL, void *, clEnqueueMapImage,
	(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags,
	 const size_t *at, const size_t *region, size_t *row, size_t *slice, WAITS, cl_int *status),
	(queue, image, blocking, flags, at, region, row, slice, WAITED, status))
{
	size_t size = image_bytes(image, region);
	TRANSFER_BEGIN(clEnqueueMapImage, OFFLOAD_MAP, size);
	void *start = driver.clEnqueueMapImage(queue, image, blocking, flags, at, region, row,
					       slice, WAITED, status);
	return mapping_end(&command, start, size, image, blocking);
}

static cl_int unmapping_end(struct command *command, cl_int status, void *start, cl_mem object)
{
	if (status == CL_SUCCESS)
		range_find(&mappings, start, object, true);
	return command_end(command, status, false);
}

HOOK(clEnqueueUnmapMemObject, (cl_command_queue queue, cl_mem object, void *start, WAITS),
     (queue, object, start, WAITED))
{
	TRANSFER_BEGIN(clEnqueueUnmapMemObject, OFFLOAD_UNMAP,
		       range_find(&mappings, start, object, false));
	return unmapping_end(&command, driver.clEnqueueUnmapMemObject(queue, object, start, WAITED),
			     start, object);
}

HOOK(clEnqueueSVMMap,
     (cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *start, size_t size,
      WAITS),
     (queue, blocking, flags, start, size, WAITED))
{
	TRANSFER_BEGIN(clEnqueueSVMMap, OFFLOAD_MAP, size);
	cl_int status = driver.clEnqueueSVMMap(queue, blocking, flags, start, size, WAITED);
	mapping_end(&command, status ? NULL : start, size, NULL, blocking);
	return status;
}

HOOK(clEnqueueSVMUnmap, (cl_command_queue queue, void *start, WAITS), (queue, start, WAITED))
{
	TRANSFER_BEGIN(clEnqueueSVMUnmap, OFFLOAD_UNMAP, range_find(&mappings, start, NULL, false));
	return unmapping_end(&command, driver.clEnqueueSVMUnmap(queue, start, WAITED), start, NULL);
}

HOOK_OR(NULL, void *, clSVMAlloc,
	(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment),
	(context, flags, size, alignment))
{
	void *start = driver.clSVMAlloc(context, flags, size, alignment);
	range_add(&allocations, start, size, NULL);
	return start;
}

HOOK_OR((void)0, void, clSVMFree, (cl_context context, void *start), (context, start))
{
	range_find(&allocations, start, NULL, true);
	driver.clSVMFree(context, start);
}

typedef void CL_CALLBACK svm_free_fn(cl_command_queue, cl_uint, void **, void *);

HOOK(clEnqueueSVMFree,
     (cl_command_queue queue, cl_uint count, void **starts, svm_free_fn *release, void *data,
      WAITS),
     (queue, count, starts, release, data, WAITED))
{
	for (cl_uint i = 0; starts && !release && i < count; i++)
		range_find(&allocations, starts[i], NULL, true);
	return driver.clEnqueueSVMFree(queue, count, starts, release, data, WAITED);
}

static enum offload_kind copy_kind(const void *to, const void *from)
{
	bool to_shared = range_find(&allocations, to, NULL, false);
	if (range_find(&allocations, from, NULL, false))
		return to_shared ? OFFLOAD_ON_DEVICE : OFFLOAD_FROM_DEVICE;
	return to_shared ? OFFLOAD_TO_DEVICE : OFFLOAD_HOST_COPY;
}

// A size of 0 means the whole allocation.
static uint64_t migrated_bytes(cl_uint count, const void **starts, const size_t *sizes)
{
	uint64_t sum = 0;
	for (cl_uint i = 0; starts && i < count; i++)
		sum += sizes && sizes[i] ? sizes[i]
					 : range_find(&allocations, starts[i], NULL, false);
	return sum;
}

// clang-format off
TIMED(clEnqueueSVMMemcpy, copy_kind(to, from), size, blocking,
      (cl_command_queue queue, cl_bool blocking, void *to, const void *from, size_t size, WAITS),
      (queue, blocking, to, from, size, WAITED))
TIMED(clEnqueueSVMMigrateMem, OFFLOAD_MIGRATE, migrated_bytes(count, starts, sizes), false,
      (cl_command_queue queue, cl_uint count, const void **starts, const size_t *sizes,
       cl_mem_migration_flags flags, WAITS),
      (queue, count, starts, sizes, flags, WAITED))
// clang-format on
