#include "host/session/fetch.h"

#include "host/base/text.h"
#include "host/binary/companion.h"
#include "proto/slice.h"

#define VERB(name) PB__FILE_REQUEST__VERB__##name
#define PROBLEM_MAX_BYTES 200
#define PATHS_MAX_BYTES (32 * MIB)

// One file on its way: FIND (for a companion), DIGEST, READ. Any step may turn out to be the last.
struct job {
	Pb__FileRequest__Verb waiting_for;
	uint32_t file;
	Pb__FileKind kind;
	char *path;
	uint64_t size, received;
	bool has_stamp;
	struct digest stamp, digest;
	struct draft draft;

	// For a companion: what is sought, and the binary that it completes.
	struct companion companion;
	uint32_t owner;
	char *owner_path;
	struct digest owner_digest;
};

static void job_release(struct job **slot)
{
	struct job *job = *slot;
	if (!job)
		return;
	free(job->path);
	free(job->owner_path);
	draft_deinit(&job->draft);
	companion_deinit(&job->companion);
	free(job);
}

void fetcher_init(struct fetcher *fetcher, struct fetch_context context, struct console *console)
{
	*fetcher = (struct fetcher){ .context = context };
	if (!cache_init(&fetcher->cache, context.result->binaries_dir))
		console_note(console, "the cache cannot be written, so every run fetches its "
				      "binaries; set XDG_CACHE_HOME to a folder of yours");
}

void fetcher_deinit(struct fetcher *fetcher)
{
	MAP_EACH(slot, &fetcher->jobs)
		job_release((struct job **)&slot->pointer);
	map_deinit(&fetcher->jobs);
	map_deinit(&fetcher->asked);
	cache_deinit(&fetcher->cache);
	buf_deinit(&fetcher->slice);
	err_destroy(fetcher->failure);
}

static void request_send(struct fetcher *fetcher, const struct job *job, uint32_t number)
{
	Pb__FileRequest__Verb verb = job->waiting_for;
	Pb__FileRequest request = PB__FILE_REQUEST__INIT;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	request.request = number;
	request.verb = verb;
	if (verb == VERB(READ))
		PB_SET(&request, offset, job->received);
	request.file = verb == VERB(FIND) ? job->owner : job->file;
	request.n_paths = verb == VERB(FIND) ? job->companion.paths.len : 0;
	SCOPED_FREE ProtobufCBinaryData *paths = mem_zalloc(request.n_paths, sizeof(*paths));
	for (size_t i = 0; i < request.n_paths; i++)
		paths[i] = pb_bytes(job->companion.paths.at[i],
				    strnlen(job->companion.paths.at[i], PATH_MAX_BYTES));
	request.paths = paths;
	message.body_case = PB__FROM_HOST__BODY_FILE;
	message.file = &request;
	link_send(fetcher->context.link, &message.base);
}

// Hands the job over to the table of those that wait.
static void ask(struct fetcher *fetcher, struct job **slot, Pb__FileRequest__Verb verb)
{
	struct job *job = MEM_TAKE(*slot);
	job->waiting_for = verb;
	map_claim(&fetcher->jobs, ++fetcher->next_request, 0)->pointer = job;
	if (fetcher->linked)
		request_send(fetcher, job, fetcher->next_request);
}

void fetcher_resume(struct fetcher *fetcher)
{
	fetcher->linked = true;
	MAP_EACH(slot, &fetcher->jobs)
		request_send(fetcher, slot->pointer, (uint32_t)slot->key_a);
}

static bool first_time(struct fetcher *fetcher, const void *key, size_t len)
{
	XXH128_hash_t hash = XXH3_128bits(key, len);
	return map_claim(&fetcher->asked, hash.high64, hash.low64)->value++ == 0;
}

static void companions_seek(struct fetcher *fetcher, uint32_t owner, const char *path,
			    const struct digest *digest)
{
	SCOPED(companions_deinit) struct companions missing = { 0 };
	companions_missing(&missing, fetcher->context.result->binaries_dir,
			   digest_text(digest).text, path);
	VEC_EACH(companion, &missing) {
		if (!companion->paths.len ||
		    !first_time(fetcher, companion->name, strlen(companion->name)))
			continue;
		struct job *job = MEM_NEW(struct job);
		*job = (struct job){ .draft = DRAFT_INIT,
				     .companion = *companion,
				     .owner = owner,
				     .owner_path = str_dup(path),
				     .owner_digest = *digest };
		*companion = (struct companion){ 0 };
		ask(fetcher, &job, VERB(FIND));
	}
}

// Goes on to the places after the one that was just tried.
static void companion_skip(struct fetcher *fetcher, struct job **slot, const char *reason)
{
	struct job *job = *slot;
	struct str_vec *paths = &job->companion.paths;
	VEC_PUSH(&fetcher->context.receipt->notes,
		 str_format("skipped the target's %s as debug information for %s: %s; install the "
			    "one that was built with it, or pass -search-dir",
			    job->path, path_base(job->owner_path), reason));
	fetcher->receipt_changed = true;
	size_t tried = 0;
	for (bool found = false; tried < paths->len && !found; tried++) {
		found = str_eq(paths->at[tried], job->path);
		free(paths->at[tried]);
	}
	paths->len -= tried;
	memmove(paths->at, paths->at + tried, paths->len * sizeof(*paths->at));
	if (paths->len)
		ask(fetcher, slot, VERB(FIND));
}

// The job's file is in the cache now.
static struct err *arrived(struct fetcher *fetcher, struct job **slot)
{
	struct job *job = *slot;
	const char *dir = fetcher->context.result->binaries_dir;
	if (job->has_stamp)
		cache_note_stamp(&fetcher->cache, &job->stamp, &job->digest);
	if (!job->owner) {
		TRY(cache_export(&fetcher->cache, &job->digest, dir,
				 digest_text(&job->digest).text));
		receipt_set_file(fetcher->context.receipt, job->file, &job->digest);
		fetcher->receipt_changed = true;
		if (job->kind == PB__FILE_KIND__FILE_ELF)
			companions_seek(fetcher, job->file, job->path, &job->digest);
		return NULL;
	}
	SCOPED_FREE char *cached = cache_path(&fetcher->cache, &job->digest);
	const char *mismatch = companion_mismatch(&job->companion, cached);
	if (mismatch) {
		companion_skip(fetcher, slot, mismatch);
		return NULL;
	}
	TRY(cache_export(&fetcher->cache, &job->digest, dir, job->companion.name));
	if (job->companion.kind == COMPANION_DEBUG)
		companions_seek(fetcher, job->owner, job->owner_path, &job->owner_digest);
	return NULL;
}

static void give_up(struct fetcher *fetcher, const struct job *job, const char *problem)
{
	if (job->owner) // most binaries have no debug file
		return;
	receipt_set_problem(fetcher->context.receipt, job->file, problem);
	fetcher->receipt_changed = true;
}

// A full cache costs names, and must not cost samples.
static void failure_keep(struct fetcher *fetcher, const struct job *job, struct err *err)
{
	if (err && job)
		give_up(fetcher, job, "it could not be stored on the host");
	if (fetcher->failure)
		err_destroy(err);
	else
		fetcher->failure = err;
}

static struct err *job_begin(struct fetcher *fetcher, struct job **slot, const Pb__File *file)
{
	struct job *job = *slot;
	job->file = file->id;
	job->kind = file->kind;
	str_replace(&job->path, str_from(file->path.data, MIN(file->path.len, PATH_MAX_BYTES)));
	if (file->has_problem) {
		SCOPED_FREE char *problem =
			str_from(file->problem.data, MIN(file->problem.len, PROBLEM_MAX_BYTES));
		give_up(fetcher, job, problem);
		return NULL;
	}
	job->has_stamp = file->stamp.len == sizeof(job->stamp.bytes);
	if (job->has_stamp)
		memcpy(job->stamp.bytes, file->stamp.data, file->stamp.len);
	if (job->has_stamp && cache_recall_stamp(&fetcher->cache, &job->stamp, &job->digest) &&
	    cache_has(&fetcher->cache, &job->digest)) {
		job->has_stamp = false;
		return arrived(fetcher, slot);
	}
	ask(fetcher, slot, VERB(DIGEST));
	return NULL;
}

struct err *fetcher_want(struct fetcher *fetcher, const Pb__File *file)
{
	if (!file->id || file->id > FILES_MAX + 1 ||
	    !first_time(fetcher, &file->id, sizeof(file->id)))
		return NULL;
	fetcher->job_bytes += MIN(file->path.len, PATH_MAX_BYTES);
	if (fetcher->job_bytes > PATHS_MAX_BYTES)
		return err_new(ERR_FAILED,
			       "the agent lists more than 32 MiB of file names; use the "
			       "agent that came with this sonde");
	SCOPED(job_release) struct job *job = MEM_NEW(struct job);
	job->draft.fd = -1;
	struct err *err = job_begin(fetcher, &job, file);
	failure_keep(fetcher, job, err);
	return NULL;
}

static bool import_if_same(struct fetcher *fetcher, const struct job *job, const char *path)
{
	struct stat status;
	struct digest copied;
	if (!path || stat(path, &status) != 0 || (uint64_t)status.st_size != job->size ||
	    !file_has_digest(path, &job->digest))
		return false;
	SCOPED(err_release) struct err *err = cache_import(&fetcher->cache, path, &copied);
	return !err && digest_eq(&copied, &job->digest);
}

static bool found_on_host(struct fetcher *fetcher, const struct job *job)
{
	if (cache_has(&fetcher->cache, &job->digest))
		return true;
	if (job->kind != PB__FILE_KIND__FILE_ELF)
		return false;
	if (import_if_same(fetcher, job, fetcher->context.uploaded_path) ||
	    (*job->path == '/' && import_if_same(fetcher, job, job->path)))
		return true;
	VEC_EACH(file, search_files(fetcher->context.search))
		if (file->size == job->size && import_if_same(fetcher, job, file->path))
			return true;
	return false;
}

static struct err *digest_arrived(struct fetcher *fetcher, struct job **slot,
				  const Pb__FileReply *reply)
{
	struct job *job = *slot;
	if (!reply->file || reply->digest.len != sizeof(job->digest.bytes) ||
	    reply->file->size > FILE_MAX_BYTES) {
		give_up(fetcher, job, "it is larger than 16 GiB");
		return NULL;
	}
	memcpy(job->digest.bytes, reply->digest.data, reply->digest.len);
	job->size = reply->file->size;
	job->received = 0;
	if (found_on_host(fetcher, job))
		return arrived(fetcher, slot);
	fetcher->wanted_bytes += job->size;
	ask(fetcher, slot, VERB(READ));
	return NULL;
}

static struct err *slice_arrived(struct fetcher *fetcher, struct job **slot,
				 const Pb__FileReply *reply)
{
	struct job *job = *slot;
	if (!slice_unpack(&fetcher->slice, reply->data) ||
	    fetcher->slice.len > job->size - job->received) {
		give_up(fetcher, job, "the agent sent it damaged");
		return NULL;
	}
	if (!job->draft.path)
		TRY(draft_open(&job->draft, fetcher->cache.binaries_dir));
	TRY(draft_write(&job->draft, fetcher->slice.at, fetcher->slice.len));
	job->received += fetcher->slice.len;
	fetcher->received_bytes += fetcher->slice.len;
	fetcher->context.receipt->fetched_bytes += fetcher->slice.len;
	if (!reply->last && fetcher->slice.len) {
		fetcher->current = job->path;
		map_claim(&fetcher->jobs, reply->request, 0)->pointer = MEM_TAKE(*slot);
		return NULL;
	}
	struct digest digest;
	TRY(cache_publish(&fetcher->cache, &job->draft, &digest));
	if (digest_eq(&digest, &job->digest))
		return arrived(fetcher, slot);
	give_up(fetcher, job, "it changed while it was fetched");
	return NULL;
}

void fetcher_reply(struct fetcher *fetcher, const Pb__FileReply *reply)
{
	SCOPED(job_release) struct job *job = map_get_pointer(&fetcher->jobs, reply->request, 0);
	if (!job)
		return;
	map_remove(&fetcher->jobs, reply->request, 0);
	fetcher->current = NULL;
	if (reply->has_problem) {
		SCOPED_FREE char *problem =
			str_from(reply->problem.data, MIN(reply->problem.len, PROBLEM_MAX_BYTES));
		give_up(fetcher, job, problem);
		return;
	}
	struct err *err = NULL;
	if (job->waiting_for == VERB(DIGEST))
		err = digest_arrived(fetcher, &job, reply);
	else if (job->waiting_for == VERB(READ))
		err = slice_arrived(fetcher, &job, reply);
	else if (reply->file)
		err = job_begin(fetcher, &job, reply->file);
	failure_keep(fetcher, job, err);
}
