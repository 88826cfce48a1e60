#include "host/session/fetch.h"

#include "host/binary/companion.h"
#include "sonde/limits.h"

#define PATHS_MAX_BYTES (32 * MIB)

// A file that the result needs, or a companion of one.
struct job {
	struct transfer transfer;
	uint32_t id;	      // in the receipt; 0 for a companion
	struct str_vec names; // of one that is wanted by name

	// For a companion: what is sought, and the binary that it completes.
	struct companion companion;
	uint32_t owner;
	char *owner_path;
	struct digest owner_digest;
};

static struct job *job_create(uint32_t id)
{
	struct job *job = MEM_NEW(struct job);
	*job = (struct job){ .transfer.draft = DRAFT_INIT, .id = id };
	return job;
}

static void job_destroy(struct job *job)
{
	transfer_deinit(&job->transfer);
	str_vec_deinit(&job->names);
	companion_deinit(&job->companion);
	free(job->owner_path);
	free(job);
}

void fetcher_init(struct fetcher *fetcher, struct fetch_context context, struct console *console)
{
	*fetcher = (struct fetcher){
		.context = context,
		.depot = { .search = context.search,
			   .uploaded_path = context.uploaded_path,
			   .turns_fd = -1 },
	};
	if (context.no_cache)
		cache_init_none(&fetcher->depot.cache, context.result->binaries_dir);
	else if (!cache_init(&fetcher->depot.cache, context.result->binaries_dir))
		console_note(console, "the cache cannot be written, so every run fetches its "
				      "binaries; set XDG_CACHE_HOME to a folder of yours");
}

void fetcher_deinit(struct fetcher *fetcher)
{
	MAP_EACH(slot, &fetcher->jobs)
		job_destroy(slot->pointer);
	map_deinit(&fetcher->jobs);
	map_deinit(&fetcher->asked);
	str_vec_deinit(&fetcher->stored_paths);
	VEC_FREE(&fetcher->done_files);
	cache_deinit(&fetcher->depot.cache);
	buf_deinit(&fetcher->depot.slice);
	err_destroy(fetcher->failure);
}

// Hands the job over to the table of those that wait.
static void ask(struct fetcher *fetcher, struct job *job)
{
	map_claim(&fetcher->jobs, ++fetcher->next_request, 0)->pointer = job;
	if (fetcher->linked)
		transfer_request(&job->transfer, fetcher->next_request, fetcher->context.link);
}

void fetcher_resume(struct fetcher *fetcher)
{
	fetcher->linked = true;
	MAP_EACH(slot, &fetcher->jobs) {
		const struct job *job = slot->pointer;
		transfer_request(&job->transfer, (uint32_t)slot->key_a, fetcher->context.link);
	}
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
		struct job *job = job_create(0);
		job->companion = *companion;
		job->owner = owner;
		job->owner_path = str_dup(path);
		job->owner_digest = *digest;
		*companion = (struct companion){ 0 };
		transfer_seek(&job->transfer, &job->companion.paths, owner);
		ask(fetcher, job);
	}
}

// Goes on to the places after the one that was just tried.
static void companion_skip(struct fetcher *fetcher, struct job *job, const char *reason)
{
	struct str_vec *paths = &job->companion.paths;
	VEC_PUSH(&fetcher->context.receipt->notes,
		 str_format("skipped the target's %s as debug information for %s: %s; install the "
			    "one that was built with it, or pass -search-dir",
			    job->transfer.path, path_base(job->owner_path), reason));
	fetcher->receipt_changed = true;
	size_t tried = 0;
	for (bool found = false; tried < paths->len && !found; tried++) {
		found = str_eq(paths->at[tried], job->transfer.path);
		free(paths->at[tried]);
	}
	paths->len -= tried;
	memmove(paths->at, paths->at + tried, paths->len * sizeof(*paths->at));
	if (paths->len)
		transfer_seek(&job->transfer, paths, job->owner);
}

static struct err *store(struct fetcher *fetcher, const struct transfer *transfer, const char *name)
{
	const char *dir = fetcher->context.result->binaries_dir;
	TRY(cache_export(&fetcher->depot.cache, &transfer->digest, dir, name));
	VEC_PUSH(&fetcher->stored_paths, str_format("%s/%s", dir, name));
	VEC_PUSH(&fetcher->done_files, transfer->file);
	fetcher->receipt_changed = true;
	return NULL;
}

static struct err *companion_arrived(struct fetcher *fetcher, struct job *job)
{
	SCOPED_FREE char *cached = cache_path(&fetcher->depot.cache, &job->transfer.digest);
	const char *mismatch = companion_mismatch(&job->companion, cached);
	if (mismatch) {
		VEC_PUSH(&fetcher->done_files, job->transfer.file);
		companion_skip(fetcher, job, mismatch);
		return NULL;
	}
	TRY(store(fetcher, &job->transfer, job->companion.name));
	if (job->companion.kind == COMPANION_DEBUG)
		companions_seek(fetcher, job->owner, job->owner_path, &job->owner_digest);
	return NULL;
}

static struct err *file_arrived(struct fetcher *fetcher, const struct job *job)
{
	const struct transfer *transfer = &job->transfer;
	TRY(store(fetcher, transfer, digest_text(&transfer->digest).text));
	receipt_set_file(fetcher->context.receipt, job->id, &transfer->digest);
	if (transfer->kind == PB__FILE_KIND__FILE_ELF)
		companions_seek(fetcher, transfer->file, transfer->path, &transfer->digest);
	return NULL;
}

// Takes over a job whose transfer has made a step, and `err` from that step.
static void job_advance(struct fetcher *fetcher, struct job *job, struct err *err)
{
	if (err || job->transfer.state != TRANSFER_ASKS)
		transfer_yield(&job->transfer, &fetcher->depot);
	if (!err && job->transfer.state == TRANSFER_DONE)
		err = job->id ? file_arrived(fetcher, job) : companion_arrived(fetcher, job);
	if (!err &&
	    (job->transfer.state == TRANSFER_ASKS || job->transfer.state == TRANSFER_PARKED)) {
		ask(fetcher, job);
		return;
	}
	// That a binary has no companion is usual.
	if (job->id && (err || job->transfer.state == TRANSFER_FAILED)) {
		receipt_set_problem(fetcher->context.receipt, job->id,
				    err ? "it could not be stored on the host"
					: job->transfer.problem);
		fetcher->receipt_changed = true;
	}
	// A full cache costs names, and must not cost samples.
	if (fetcher->failure)
		err_destroy(err);
	else
		fetcher->failure = err;
	job_destroy(job);
}

// The agent has let go of what an earlier controller stored.
static bool is_stored(struct fetcher *fetcher, const Pb__File *file)
{
	struct digest digest;
	if (!receipt_file(fetcher->context.receipt, file->id, &digest))
		return false;
	SCOPED_FREE char *stored =
		result_binary_path(fetcher->context.result, digest_text(&digest).text);
	SCOPED_FREE char *path = str_from(file->path.data, MIN(file->path.len, PATH_MAX_BYTES));
	if (!file_has_digest(stored, &digest))
		return false;
	VEC_PUSH(&fetcher->done_files, file->id);
	if (file->kind == PB__FILE_KIND__FILE_ELF)
		companions_seek(fetcher, file->id, path, &digest);
	return true;
}

struct err *fetcher_want(struct fetcher *fetcher, const Pb__File *file)
{
	if (!file->id || fetcher->files_wanted > FILES_MAX ||
	    !first_time(fetcher, &file->id, sizeof(file->id)))
		return NULL;
	fetcher->files_wanted++;
	fetcher->job_bytes += MIN(file->path.len, PATH_MAX_BYTES);
	if (fetcher->job_bytes > PATHS_MAX_BYTES)
		return err_new(ERR_FAILED,
			       "the agent lists more than 32 MiB of file names; use the "
			       "agent that came with this sonde");
	if (is_stored(fetcher, file))
		return NULL;
	struct job *job = job_create(file->id);
	transfer_begin(&job->transfer, &fetcher->depot, file);
	job_advance(fetcher, job, NULL);
	return NULL;
}

void fetcher_want_path(struct fetcher *fetcher, uint32_t id, const char *path)
{
	struct job *job = job_create(id);
	str_vec_add(&job->names, path);
	transfer_seek(&job->transfer, &job->names, 0);
	ask(fetcher, job);
}

void fetcher_reply(struct fetcher *fetcher, const Pb__FileReply *reply)
{
	struct job *job = map_get_pointer(&fetcher->jobs, reply->request, 0);
	if (!job || job->transfer.state == TRANSFER_PARKED)
		return;
	uint64_t earlier_bytes = fetcher->depot.received_bytes;
	struct err *err = transfer_reply(&job->transfer, &fetcher->depot, reply);
	fetcher->context.receipt->fetched_bytes += fetcher->depot.received_bytes - earlier_bytes;
	bool goes_on = !err && job->transfer.state == TRANSFER_WAITS;
	fetcher->current = goes_on ? job->transfer.path : NULL;
	if (goes_on)
		return;
	map_remove(&fetcher->jobs, reply->request, 0);
	job_advance(fetcher, job, err);
}

void fetcher_share(struct fetcher *fetcher, enum share share)
{
	struct u64_vec changed = { 0 };
	MAP_EACH(slot, &fetcher->jobs)
		if (transfer_share(&((struct job *)slot->pointer)->transfer, &fetcher->depot,
				   share))
			VEC_PUSH(&changed, slot->key_a);
	// Under a new number, a job hears no more of the replies to its old request.
	for (size_t i = 0; i < changed.len; i++) {
		struct job *job = map_get_pointer(&fetcher->jobs, changed.at[i], 0);
		map_remove(&fetcher->jobs, changed.at[i], 0);
		fetcher->current = NULL;
		job_advance(fetcher, job, NULL);
	}
	VEC_FREE(&changed);
}
