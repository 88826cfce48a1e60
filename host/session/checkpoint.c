#include "host/session/checkpoint.h"

#include "host/base/parallel.h"
#include "host/result/folder.h"
#include "sonde/clock.h"

// Each makes the file system commit, which a program on the same disk may have to wait for.
#define INTERVAL_NS (2 * NS_PER_S)
// Sooner where the agent holds files for it, or would soon spool the stream.
#define SHORT_INTERVAL_NS (200 * NS_PER_MS)
#define MANY_BYTES (256 * KIB)
#define SYNC_THREADS 16

void checkpoint_init(struct checkpoint *checkpoint, const struct result *result, bool syncs)
{
	*checkpoint = (struct checkpoint){ .result = result, .syncs = syncs };
	async_init(&checkpoint->async);
}

static void work_clear(struct checkpoint *checkpoint)
{
	str_replace(&checkpoint->receipt, NULL);
	str_vec_deinit(&checkpoint->paths);
	VEC_FREE(&checkpoint->files);
}

void checkpoint_deinit(struct checkpoint *checkpoint)
{
	async_await(&checkpoint->async);
	async_deinit(&checkpoint->async);
	work_clear(checkpoint);
	err_release(&checkpoint->failure);
}

bool checkpoint_is_due(const struct checkpoint *checkpoint, const struct fetcher *fetcher,
		       uint64_t stream_bytes)
{
	uint64_t since_ns = clock_now_ns() - checkpoint->started_ns;
	uint64_t unsafe_bytes = checkpoint->syncs ? stream_bytes - checkpoint->safe_bytes : 0;
	if (checkpoint->async.is_started)
		return false;
	if (fetcher->receipt_changed || fetcher->done_files.len || unsafe_bytes >= MANY_BYTES)
		return since_ns >= SHORT_INTERVAL_NS;
	return unsafe_bytes && since_ns >= INTERVAL_NS;
}

static void path_sync(void *context, size_t index)
{
	struct checkpoint *checkpoint = context;
	int code = fs_sync(checkpoint->paths.at[index]);
	if (code)
		__atomic_store_n(&checkpoint->sync_errno, code, __ATOMIC_RELAXED);
}

// The receipt gets its name only once all that it speaks of is safe.
static struct err *checkpoint_make(struct checkpoint *checkpoint)
{
	const struct result *result = checkpoint->result;
	SCOPED(draft_deinit) struct draft draft = DRAFT_INIT;
	TRY(draft_open(&draft, result->data_dir));
	TRY(draft_write(&draft, checkpoint->receipt, strlen(checkpoint->receipt)));
	if (!checkpoint->syncs)
		return draft_publish(&draft, result->receipt_path);
	str_vec_add(&checkpoint->paths, draft.path);
	// Side by side, they share the file system's commits.
	struct crew crew = { path_sync, checkpoint, checkpoint->paths.len };
	checkpoint->sync_errno = 0;
	crew_start(&crew, MIN(crew.jobs - 1, SYNC_THREADS));
	crew_finish(&crew);
	TRY(draft_publish(&draft, result->receipt_path));
	int code = checkpoint->sync_errno ? checkpoint->sync_errno : fs_sync(result->data_dir);
	return code ? err_os(code, "write %s to its disk", result->dir) : NULL;
}

static void checkpoint_run(void *context)
{
	struct checkpoint *checkpoint = context;
	checkpoint->failure = checkpoint_make(checkpoint);
}

// What it takes to find the result again, and its agent.
static void first_paths_add(const struct result *result, struct str_vec *paths)
{
	VEC_PUSH(paths, str_format("%s/..", result->dir));
	VEC_PUSH(paths, str_format("%s/" META_NAME, result->dir));
	str_vec_add(paths, result->dir);
	str_vec_add(paths, result->ticket_path);
	str_vec_add(paths, result->origin_path);
}

void checkpoint_start(struct checkpoint *checkpoint, struct fetcher *fetcher)
{
	const struct result *result = checkpoint->result;
	const struct receipt *receipt = fetcher->context.receipt;
	checkpoint->started_ns = clock_now_ns();
	checkpoint->stream_bytes = receipt->stream_bytes;
	checkpoint->receipt = receipt_text(receipt);
	checkpoint->paths = fetcher->stored_paths;
	checkpoint->files = fetcher->done_files;
	fetcher->stored_paths = (struct str_vec){ 0 };
	fetcher->done_files = (struct u32_vec){ 0 };
	fetcher->receipt_changed = false;
	if (checkpoint->paths.len)
		str_vec_add(&checkpoint->paths, result->binaries_dir);
	str_vec_add(&checkpoint->paths, result->stream_path);
	if (!checkpoint->count++)
		first_paths_add(result, &checkpoint->paths);
	async_start(&checkpoint->async, checkpoint_run, checkpoint);
}

static void file_release(struct link *link, uint32_t file)
{
	Pb__FileRequest request = PB__FILE_REQUEST__INIT;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	request.verb = PB__FILE_REQUEST__VERB__RELEASE;
	request.file = file;
	message.body_case = PB__FROM_HOST__BODY_FILE;
	message.file = &request;
	link_send(link, &message.base);
}

struct err *checkpoint_finish(struct checkpoint *checkpoint, bool waits, struct link *link)
{
	if (!(waits ? async_await : async_collect)(&checkpoint->async))
		return NULL;
	if (!checkpoint->failure) {
		checkpoint->safe_bytes = checkpoint->stream_bytes;
		for (size_t i = 0; link && i < checkpoint->files.len; i++)
			file_release(link, checkpoint->files.at[i]);
	}
	work_clear(checkpoint);
	return MEM_TAKE(checkpoint->failure);
}
