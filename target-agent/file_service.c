#include "target-agent/file_service.h"

#include <sys/eventfd.h>

#include "proto/slice.h"
#include "target-agent/file_open.h"
#include "target-agent/procfs.h"
#include "target-agent/scratch.h"

#define VERB(name) PB__FILE_REQUEST__VERB__##name
#define KERNEL_FILE_MAX_BYTES (16 * MIB)
#define DIGEST_STEP_BYTES (4 * MIB)

void file_service_init(struct file_service *service, struct files *files, struct link *link)
{
	*service = (struct file_service){
		.files = files, .link = link, .fd = -1, .hash = mem_check(XXH3_createState())
	};
}

void file_service_deinit(struct file_service *service)
{
	if (service->loader_file)
		pthread_join(service->loader, NULL);
	fd_release(&service->fd);
	VEC_FREE(&service->jobs);
	XXH3_freeState(service->hash);
	buf_deinit(&service->plain);
	buf_deinit(&service->packed);
}

void file_service_reset(struct file_service *service)
{
	fd_release(&service->fd);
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

static int own_vdso_open(void)
{
	SCOPED_BUF struct buf maps = { 0 };
	struct mapping mapping;
	procfs_read((uint32_t)getpid(), "maps", &maps);
	for (char *text = buf_text(&maps); procfs_next_mapping(&text, &mapping);)
		if (str_eq(mapping.path, "[vdso]"))
			return file_open_vdso((uint32_t)getpid(), &mapping);
	return -1;
}

// The kernel's own files do not have the size that they claim.
static int kernel_file_copy(const char *path)
{
	SCOPED_BUF struct buf bytes = { 0 };
	if (!io_read_file(path, &bytes, KERNEL_FILE_MAX_BYTES))
		return -1;
	SCOPED_FD int fd = scratch_in_memory();
	return io_write_all(fd, bytes.at, bytes.len) ? fd_take(&fd) : -1;
}

static int own_view_open(const char *path)
{
	if (str_eq(path, "[vdso]"))
		return own_vdso_open();
	if (str_eq(path, "/proc/kallsyms"))
		return file_open_kallsyms();
	if (str_starts(path, "/proc/") || str_starts(path, "/sys/"))
		return kernel_file_copy(path);
	return io_open_regular(path, &(struct stat){ 0 });
}

static void find(struct file_service *service, const Pb__FileRequest *request)
{
	Pb__FileReply answer = PB__FILE_REPLY__INIT;
	Pb__File file;
	bool denied = false;
	uint32_t pid = files_describe(service->files, request->file, &file) ? file.pid : 0;
	for (size_t i = 0; i < request->n_paths && !answer.file; i++) {
		SCOPED_FREE char *path = pb_to_text(request->paths[i]);
		int fd = request->verb == VERB(OPEN) ? own_view_open(path)
						     : file_open_path(pid, path, 0);
		denied |= fd < 0 && errno == EACCES;
		if (fd >= 0 &&
		    files_describe(service->files,
				   files_adopt(service->files, FILE_KIND(ELF), pid, path, fd),
				   &file))
			answer.file = &file;
	}
	if (!answer.file)
		PB_SET(&answer, problem,
		       pb_text(denied ? "this user may not read it" : "it is not there"));
	reply(service, request->request, &answer);
}

void file_service_request(struct file_service *service, const Pb__FileRequest *request)
{
	if (request->verb == VERB(FIND) || request->verb == VERB(OPEN)) {
		find(service, request);
		return;
	}
	uint64_t end = request->has_length ? request->offset + request->length : UINT64_MAX;
	VEC_PUSH(&service->jobs,
		 { request->request, request->file, request->verb, request->offset, end });
}

static bool read_slice(struct file_service *service, struct file_job *job, size_t most)
{
	size_t len = (size_t)MIN(job->end - job->offset, MIN(most, FILE_SLICE_BYTES));
	service->plain.len = 0;
	if (pread(service->fd, buf_room(&service->plain, len), len, (off_t)job->offset) !=
	    (ssize_t)len)
		return false;
	service->plain.len = len;
	job->offset += len;
	return true;
}

static bool job_advance(struct file_service *service, struct file_job *job, size_t slice_bytes,
			Pb__FileReply *answer)
{
	if (job->verb == VERB(READ)) {
		if (!read_slice(service, job, slice_bytes))
			return false;
		PB_SET(answer, data,
		       slice_pack(&service->packed, service->plain.at, service->plain.len));
		return true;
	}
	for (size_t done = 0; done < DIGEST_STEP_BYTES && job->offset < job->end;
	     done += FILE_SLICE_BYTES) {
		if (!read_slice(service, job, FILE_SLICE_BYTES))
			return false;
		XXH3_128bits_update(service->hash, service->plain.at, service->plain.len);
	}
	return true;
}

static void *loader_run(void *argument)
{
	struct file_service *service = argument;
	const char *problem;
	int fd = files_open(service->files, service->loader_file, &problem);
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
	const char *problem = NULL;
	if (loader_start(service, job->file))
		return;
	if (service->fd < 0) {
		service->fd = files_open(service->files, job->file, &problem);
		XXH3_128bits_reset(service->hash);
	}
	files_describe(service->files, job->file, &file);
	job->end = MIN(job->end, file.size);
	job->offset = MIN(job->offset, job->end);
	if (!problem && !job_advance(service, job, slice_bytes, &answer))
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
	if (done) {
		fd_release(&service->fd);
		memmove(job, job + 1, --service->jobs.len * sizeof(*job));
	}
}
