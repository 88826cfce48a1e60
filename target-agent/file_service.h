// Answers the host's requests for files, a bounded step at a time.
#pragma once

#include "proto/link.h"
#include "target-agent/files.h"

struct file_job {
	uint32_t request, file;
	Pb__FileRequest__Verb verb;
	uint64_t offset, end;
	uint64_t base; // of the image in the file that is read
};

struct file_service {
	struct files *files;
	struct link *link;
	VEC(struct file_job) jobs; // in order of arrival
	bool has_begun;		   // the first job
	bool is_collecting;	   // so only files that belong to the collection are served
	XXH3_state_t *hash;
	struct buf plain, packed;
	// Listing the kernel's symbols takes seconds on a small machine, so a thread does it.
	pthread_t loader;
	uint32_t loader_file; // 0 until it is started
	bool loading;	      // read atomically
};

void file_service_init(struct file_service *service, struct files *files, struct link *link);
void file_service_deinit(struct file_service *service);
void file_service_request(struct file_service *service, const Pb__FileRequest *request);

// Whether a step would get anything done.
static inline bool file_service_is_ready(const struct file_service *service)
{
	return service->jobs.len && !__atomic_load_n(&service->loading, __ATOMIC_ACQUIRE);
}

// Drops the jobs of a link that is gone.
void file_service_reset(struct file_service *service);

// Does a little of the first job, and sends at most one slice, of `slice_bytes` at most.
void file_service_step(struct file_service *service, size_t slice_bytes);
