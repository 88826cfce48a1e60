// Checks candidates for a recording's files, and stores in the result those that are right.
#pragma once

#include "host/import/convert.h"
#include "host/result/cache.h"
#include "host/result/receipt.h"

// Set the first three, and call cache_init().
struct shelf {
	struct conversion *conversion;
	const struct result *result;
	struct receipt *receipt;
	struct cache cache;
	size_t notes;
};

bool shelf_has(const struct shelf *shelf, const struct recorded_file *file);

// Says why a file is missing, unless it turns up later.
void shelf_excuse(struct shelf *shelf, const struct recorded_file *file, const char *reason);

// These two store without a check. A failure becomes the file's excuse.
bool shelf_put(struct shelf *shelf, struct recorded_file *file, const char *path);
bool shelf_put_bytes(struct shelf *shelf, struct recorded_file *file, const struct buf *bytes);

// Stores an ELF file, unless it lacks the recorded build id; it is then called `shown` in a
// warning, or skipped in silence if that is NULL.
bool shelf_offer(struct shelf *shelf, struct recorded_file *file, const char *path,
		 const char *shown);

// `build_id` is that of the kernel whose symbols are at `path`, and may be NULL.
bool shelf_offer_kernel(struct shelf *shelf, struct recorded_file *file, const char *path,
			const char *build_id);

// The build id in a copy of /sys/kernel/notes, or NULL. The caller frees it.
char *shelf_kernel_id(const struct shelf *shelf, const char *notes_path);
