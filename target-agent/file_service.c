#include "target-agent/file_service.h"

#include <sys/eventfd.h>

#include "proto/slice.h"
#include "target-agent/file_draft.h"
#include "target-agent/file_search.h"

#define VERB(name) PB__FILE_REQUEST__VERB__##name
#define DIGEST_STEP_BYTES (4 * MIB)

void file_service_init(struct file_service *service, struct files *files, struct link *link)
{
	*service = (struct file_service){ .files = files,
					  .link = link,
					  .hash = mem_check(XXH3_createState()) };
}

void file_service_deinit(struct file_service *service)
{
	if (service->loader_file)
		pthread_join(service->loader, NULL);
	VEC_FREE(&service->jobs);
	XXH3_freeState(service->hash);
	buf_deinit(&service->plain);
	buf_deinit(&service->packed);
}

void file_service_reset(struct file_service *service)
{
	service->has_begun = false;
	service->jobs.len = 0;
}

static void reply(struct file_service *service, uint32_t request, Pb__FileReply *body)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	message.body_case = PB__FROM_AGENT__BODY_FILE;
	message.file = body;
	body->request = request;
	link_send(service->link, &message.base);
}

static void find(struct file_service *service, const Pb__FileRequest *request)
{
	Pb__FileReply answer = PB__FILE_REPLY__INIT;
	Pb__File binary = PB__FILE__INIT;
	Pb__File file;
	bool is_near = request->verb == VERB(FIND);
	bool is_allowed =
		is_near ? files_is_offered(service->files, request->file) : !service->is_collecting;
	bool denied = !is_allowed;
	files_describe(service->files, request->file, &binary);
	for (size_t i = 0; is_allowed && i < request->n_paths && !answer.file; i++) {
		SCOPED_FREE char *path = pb_to_text(request->paths[i]);
		int fd = is_near ? file_search_debug(&binary, path) : file_search_recorded(path);
		denied |= fd < 0 && errno == EACCES;
		if (fd >= 0 &&
		    files_describe(service->files,
				   files_adopt(service->files, binary.pid, path, fd), &file))
			answer.file = &file;
	}
	if (!answer.file)
		PB_SET(&answer, problem,
		       pb_text(denied ? "this user may not read it, or it is no binary"
				      : "it is not there"));
	reply(service, request->request, &answer);
}

void file_service_request(struct file_service *service, const Pb__FileRequest *request)
{
	if (request->verb == VERB(FIND) || request->verb == VERB(OPEN)) {
		find(service, request);
		return;
	}
	if (request->verb == VERB(RELEASE)) {
		files_release(service->files, request->file);
		return;
	}
	uint64_t end = request->has_length ? request->offset + request->length : UINT64_MAX;
	VEC_PUSH(&service->jobs,
		 { request->request, request->file, request->verb, request->offset, end });
}

static bool read_slice(struct file_service *service, struct file_job *job, int fd, size_t most)
{
	size_t len = (size_t)MIN(job->end - job->offset, MIN(most, FILE_SLICE_BYTES));
	service->plain.len = 0;
	if (pread(fd, buf_room(&service->plain, len), len, (off_t)(job->base + job->offset)) !=
	    (ssize_t)len)
		return false;
	service->plain.len = len;
	job->offset += len;
	return true;
}

static bool job_advance(struct file_service *service, struct file_job *job, int fd,
			size_t slice_bytes, Pb__FileReply *answer)
{
	if (job->verb == VERB(READ)) {
		if (!read_slice(service, job, fd, slice_bytes))
			return false;
		PB_SET(answer, data,
		       slice_pack(&service->packed, service->plain.at, service->plain.len));
		return true;
	}
	for (size_t done = 0; done < DIGEST_STEP_BYTES && job->offset < job->end;
	     done += FILE_SLICE_BYTES) {
		if (!read_slice(service, job, fd, FILE_SLICE_BYTES))
			return false;
		XXH3_128bits_update(service->hash, service->plain.at, service->plain.len);
	}
	return true;
}

static void *loader_run(void *argument)
{
	struct file_service *service = argument;
	const char *problem;
	int fd = files_open(service->files, service->loader_file, &(uint64_t){ 0 }, &problem);
	fd_release(&fd);
	__atomic_store_n(&service->loading, false, __ATOMIC_RELEASE);
	eventfd_write(service->files->outbox->wake_fd, 1);
	return NULL;
}

static bool loader_start(struct file_service *service, uint32_t id)
{
	Pb__File file;
	if (service->loader_file || !files_describe(service->files, id, &file) ||
	    file.kind != FILE_KIND(KALLSYMS))
		return false;
	service->loader_file = id;
	service->loading = true;
	if (pthread_create(&service->loader, NULL, loader_run, service) == 0)
		return true;
	service->loader_file = 0;
	service->loading = false;
	return false;
}

void file_service_step(struct file_service *service, size_t slice_bytes)
{
	struct file_job *job = &service->jobs.at[0];
	Pb__FileReply answer = PB__FILE_REPLY__INIT;
	Pb__File file = PB__FILE__INIT;
	const char *problem = "no sample touches it";
	if (loader_start(service, job->file))
		return;
	// For each step anew, so that the file can be let go between two.
	SCOPED_FD int fd = files_is_offered(service->files, job->file)
				   ? files_open(service->files, job->file, &job->base, &problem)
				   : -1;
	if (!service->has_begun)
		XXH3_128bits_reset(service->hash);
	files_describe(service->files, job->file, &file);
	job->end = MIN(job->end, file.size);
	job->offset = MIN(job->offset, job->end);
	if (!problem && !job_advance(service, job, fd, slice_bytes, &answer))
		problem = "reading it failed";

	struct digest digest;
	bool done = problem || job->offset == job->end;
	if (problem) {
		PB_SET(&answer, problem, pb_text(problem));
	} else if (done && job->verb == VERB(DIGEST)) {
		digest = digest_from_hash(XXH3_128bits_digest(service->hash));
		PB_SET(&answer, digest, pb_bytes(digest.bytes, sizeof(digest.bytes)));
		answer.file = &file;
	}
	PB_SET(&answer, last, done);
	if (done || answer.has_data)
		reply(service, job->request, &answer);
	service->has_begun = !done;
	if (done)
		memmove(job, job + 1, --service->jobs.len * sizeof(*job));
}
