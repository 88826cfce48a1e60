#include "host/session/transfer.h"

#include "host/session/turns.h"
#include "proto/slice.h"
#include "sonde/disk.h"

#define VERB(name) PB__FILE_REQUEST__VERB__##name
#define PROBLEM_MAX_BYTES 200

static void ask(struct transfer *transfer, Pb__FileRequest__Verb verb)
{
	transfer->state = TRANSFER_ASKS;
	transfer->verb = verb;
}

static void fail(struct transfer *transfer, ProtobufCBinaryData problem)
{
	transfer->state = TRANSFER_FAILED;
	str_replace(&transfer->problem,
		    str_from(problem.data, MIN(problem.len, PROBLEM_MAX_BYTES)));
}

static void succeed(struct transfer *transfer, const struct depot *depot)
{
	transfer->state = TRANSFER_DONE;
	if (transfer->has_stamp)
		cache_note_stamp(&depot->cache, &transfer->stamp, &transfer->digest);
}

void transfer_begin(struct transfer *transfer, struct depot *depot, const Pb__File *file)
{
	transfer->file = file->id;
	transfer->kind = file->kind;
	str_replace(&transfer->path,
		    str_from(file->path.data, MIN(file->path.len, PATH_MAX_BYTES)));
	transfer->has_stamp = file->stamp.len == sizeof(transfer->stamp.bytes);
	if (transfer->has_stamp)
		memcpy(transfer->stamp.bytes, file->stamp.data, file->stamp.len);
	if (file->has_problem)
		fail(transfer, file->problem);
	else if (transfer->has_stamp &&
		 cache_recall_stamp(&depot->cache, &transfer->stamp, &transfer->digest) &&
		 cache_has(&depot->cache, &transfer->digest))
		transfer->state = TRANSFER_DONE;
	else
		ask(transfer, VERB(DIGEST));
}

void transfer_seek(struct transfer *transfer, const struct str_vec *names, uint32_t near)
{
	transfer->names = names;
	transfer->file = near;
	ask(transfer, near ? VERB(FIND) : VERB(OPEN));
}

void transfer_deinit(struct transfer *transfer)
{
	free(transfer->path);
	free(transfer->problem);
	draft_deinit(&transfer->draft);
}

static bool is_seeking(const struct transfer *transfer)
{
	return transfer->verb == VERB(FIND) || transfer->verb == VERB(OPEN);
}

void transfer_request(const struct transfer *transfer, uint32_t number, struct link *link)
{
	if (transfer->state == TRANSFER_PARKED)
		return;
	Pb__FileRequest request = PB__FILE_REQUEST__INIT;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	request.request = number;
	request.verb = transfer->verb;
	request.file = transfer->file;
	if (transfer->verb == VERB(READ))
		PB_SET(&request, offset, transfer->received);
	request.n_paths = is_seeking(transfer) ? transfer->names->len : 0;
	SCOPED_FREE ProtobufCBinaryData *paths = mem_zalloc(request.n_paths, sizeof(*paths));
	for (size_t i = 0; i < request.n_paths; i++)
		paths[i] = pb_bytes(transfer->names->at[i],
				    strnlen(transfer->names->at[i], PATH_MAX_BYTES));
	request.paths = paths;
	message.body_case = PB__FROM_HOST__BODY_FILE;
	message.file = &request;
	link_send(link, &message.base);
}

static bool import_if_same(const struct transfer *transfer, struct depot *depot, const char *path)
{
	struct stat status;
	struct digest copied;
	if (!path || stat(path, &status) != 0 || (uint64_t)status.st_size != transfer->size ||
	    !file_has_digest(path, &transfer->digest))
		return false;
	SCOPED(err_release) struct err *err = cache_import(&depot->cache, path, &copied);
	return !err && digest_eq(&copied, &transfer->digest);
}

static bool found_on_host(const struct transfer *transfer, struct depot *depot)
{
	if (cache_has(&depot->cache, &transfer->digest))
		return true;
	if (transfer->kind != PB__FILE_KIND__FILE_ELF)
		return false;
	if (import_if_same(transfer, depot, depot->uploaded_path) ||
	    (*transfer->path == '/' && import_if_same(transfer, depot, transfer->path)))
		return true;
	VEC_EACH(file, search_files(depot->search))
		if (file->size == transfer->size && import_if_same(transfer, depot, file->path))
			return true;
	return false;
}

static void obtain(struct transfer *transfer, struct depot *depot)
{
	if (found_on_host(transfer, depot)) {
		succeed(transfer, depot);
		return;
	}
	depot->wanted_bytes += transfer->size;
	ask(transfer, VERB(READ));
}

void transfer_yield(struct transfer *transfer, const struct depot *depot)
{
	if (transfer->turn)
		turn_end(depot->turns_fd, transfer->turn);
	transfer->turn = 0;
}

// Each file has two turns, of which the second is for those who have waited too long.
static bool turn_take(struct transfer *transfer, const struct depot *depot, enum share share)
{
	uint64_t first;
	memcpy(&first, transfer->digest.bytes, sizeof(first));
	first = first >> 4 << 2 | 1;
	for (uint64_t turn = first; !transfer->turn && turn <= first + (share == SHARE_OVERDUE);
	     turn++)
		transfer->turn = turn_try(depot->turns_fd, turn) ? turn : 0;
	return transfer->turn;
}

bool transfer_share(struct transfer *transfer, struct depot *depot, enum share share)
{
	bool parked = transfer->state == TRANSFER_PARKED;
	if (!parked && !transfer->turn)
		return false;
	if (cache_has(&depot->cache, &transfer->digest)) {
		succeed(transfer, depot);
	} else if (parked && share != SHARE_UNABLE && turn_take(transfer, depot, share)) {
		obtain(transfer, depot);
	} else if (!parked && share == SHARE_UNABLE) {
		transfer_yield(transfer, depot);
		transfer->state = TRANSFER_PARKED;
	} else {
		return false;
	}
	return true;
}

static void digest_arrived(struct transfer *transfer, struct depot *depot,
			   const Pb__FileReply *reply)
{
	if (reply->file->size > FILE_MAX_BYTES) {
		fail(transfer, pb_text("it is larger than 16 GiB"));
		return;
	}
	memcpy(transfer->digest.bytes, reply->digest.data, reply->digest.len);
	transfer->size = reply->file->size;
	transfer->received = 0;
	draft_deinit(&transfer->draft); // part of an earlier candidate, which a peer then stored
	transfer->state = TRANSFER_PARKED;
	if (depot->turns_fd < 0)
		obtain(transfer, depot);
	else
		transfer_share(transfer, depot, SHARE_IN_TURN);
}

static struct err *slice_arrived(struct transfer *transfer, struct depot *depot, bool last)
{
	const struct buf *slice = &depot->slice;
	if (!transfer->draft.path)
		TRY(draft_open(&transfer->draft, depot->cache.binaries_dir));
	if (!disk_has_room(transfer->draft.fd, slice->len))
		return err_os(errno, "write in %s", depot->cache.binaries_dir);
	TRY(draft_write(&transfer->draft, slice->at, slice->len));
	transfer->received += slice->len;
	depot->received_bytes += slice->len;
	transfer->state = TRANSFER_WAITS;
	if (!last && slice->len)
		return NULL;
	struct digest digest;
	TRY(cache_publish(&depot->cache, &transfer->draft, &digest));
	if (digest_eq(&digest, &transfer->digest))
		succeed(transfer, depot);
	else
		fail(transfer, pb_text("it changed while it was fetched"));
	return NULL;
}

struct err *transfer_reply(struct transfer *transfer, struct depot *depot,
			   const Pb__FileReply *reply)
{
	if (reply->has_problem)
		fail(transfer, reply->problem);
	else if (is_seeking(transfer) && reply->file)
		transfer_begin(transfer, depot, reply->file);
	else if (transfer->verb == VERB(DIGEST) && reply->file &&
		 reply->digest.len == sizeof(transfer->digest.bytes))
		digest_arrived(transfer, depot, reply);
	else if (transfer->verb == VERB(READ) && slice_unpack(&depot->slice, reply->data) &&
		 depot->slice.len <= transfer->size - transfer->received)
		return slice_arrived(transfer, depot, reply->last);
	else
		fail(transfer, pb_text("the agent sent it damaged"));
	return NULL;
}
