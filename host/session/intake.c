#include "host/session/intake.h"

#include <sys/file.h>

#include "host/session/connection.h"
#include "sonde/clock.h"
#include "sonde/disk.h"
#include "sonde/limits.h"

#define RESERVE_BYTES (64 * KIB)
#define ROOM_STEP_BYTES (64 * KIB)
#define LOCK_TRIES 20

static void reserve_make(const struct intake *intake)
{
	SCOPED_FD int fd = open(intake->result->reserve_path,
				O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, FS_PRIVATE_FILE);
	if (fd >= 0 && fallocate(fd, 0, 0, RESERVE_BYTES) != 0)
		unlink(intake->result->reserve_path);
}

void intake_spend_reserve(struct intake *intake)
{
	unlink(intake->result->reserve_path);
}

// A reader holds the lock for a moment, to see whether anyone else does.
static bool lock_take(int fd)
{
	for (int tries = 0; tries < LOCK_TRIES; tries++, clock_sleep_ms(10))
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			return true;
	return false;
}

bool intake_is_busy(const struct result *result)
{
	SCOPED_FD int fd = open(result->stream_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

struct err *intake_create(struct intake *intake)
{
	const char *path = intake->result->stream_path;
	intake->fd =
		open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, FS_PRIVATE_FILE);
	if (intake->fd < 0)
		return err_os(errno, "write %s", path);
	lock_take(intake->fd);
	reserve_make(intake);
	return NULL;
}

void intake_note_end(struct intake *intake, const Pb__End *end)
{
	intake->stopped = true;
	intake->reason = end->reason;
	intake->ending_is_stored = false;
	ending_from_record(&intake->ending, end);
}

static struct err *record_note(struct intake *intake, const Pb__Record *record)
{
	intake->sequence = record->sequence + 1;
	intake->begun = true;
	switch (record->body_case) {
	case PB__RECORD__BODY_BEGIN:
		intake->begun_ns = record->begin->time_ns;
		if (record->begin->subject == PB__SUBJECT__SUBJECT_LAUNCHED)
			intake->program_pid = record->begin->pid;
		break;
	case PB__RECORD__BODY_CHUNK:
		intake->samples += intake->failure ? 0 : record->chunk->samples;
		break;
	case PB__RECORD__BODY_FILE:
		return intake->failure ? NULL : fetcher_want(intake->fetcher, record->file);
	case PB__RECORD__BODY_COUNTERS:
		intake->lost = record->counters->ring_lost + record->counters->spool_lost;
		intake->elapsed_ns = record->counters->time_ns - intake->begun_ns;
		break;
	case PB__RECORD__BODY_MARK:
		if (record->mark->kind != PB__MARK__KIND__USER)
			intake->paused = record->mark->kind == PB__MARK__KIND__PAUSE;
		break;
	case PB__RECORD__BODY_END:
		intake_note_end(intake, record->end);
		intake->ending_is_stored = !intake->failure;
		break;
	default:
		break;
	}
	return NULL;
}

struct err *intake_reopen(struct intake *intake, uint64_t synced_bytes)
{
	const char *path = intake->result->stream_path;
	SCOPED(fs_unmap) struct mapped_file file = { 0 };
	SCOPED_FD int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return err_os(errno, "write %s", path);
	if (!lock_take(fd))
		return err_new(ERR_FAILED,
			       "another process is still collecting into %s; wait for it, or use "
			       "'sonde command stop'",
			       intake->result->dir);
	TRY(fs_map(&file, path));
	struct cursor in = cursor_over(file.bytes, file.len);
	struct frame frame;
	for (uint64_t skipped = 0; frame_salvage(&in, &frame, &skipped); skipped = 0) {
		// A loss of power can leave a hole, and the agent still has what was there.
		if (skipped && intake->bytes >= synced_bytes)
			break;
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__FromAgent *message =
			parcel_unpack(&parcel, &pb__from_agent__descriptor, frame.body);
		intake->bytes = file.len - in.left;
		if (message && message->body_case == PB__FROM_AGENT__BODY_RECORD)
			TRY(record_note(intake, message->record));
	}
	if (ftruncate(fd, (off_t)intake->bytes) != 0)
		return err_os(errno, "write %s", path);
	intake->fd = fd_take(&fd);
	unlink(intake->result->profile_path); // a report may have stored one of the first part
	drafts_remove(intake->result->data_dir);
	reserve_make(intake);
	return NULL;
}

// The kernel's paths for mappings have no such part.
static bool path_climbs(ProtobufCBinaryData path)
{
	SCOPED_FREE char *framed = str_format("/%.*s/", (int)MIN(path.len, PATH_MAX_BYTES),
					      path.len ? (char *)path.data : "");
	return strstr(framed, "/../") != NULL;
}

static struct err *frame_write(struct intake *intake, struct cursor frame)
{
	const char *path = intake->result->stream_path;
	if (intake->bytes + frame.left > intake->room_bytes) {
		if (!disk_has_room(intake->fd, frame.left))
			return err_new(ERR_FAILED,
				       "cannot write %s: %s but what sonde leaves to others; free "
				       "some space there",
				       path, strerror(errno));
		intake->room_bytes = intake->bytes + frame.left + ROOM_STEP_BYTES;
	}
	if (!io_write_all(intake->fd, frame.at, frame.left))
		return err_os(errno, "write %s", path);
	intake->bytes += frame.left;
	return NULL;
}

struct err *intake_store(struct intake *intake, const Pb__Record *record, struct cursor frame)
{
	// A new link goes on from what is stored.
	if ((record->sequence < intake->sequence && !intake->failure) ||
	    record->sequence == UINT64_MAX)
		return connection_nonsense(intake->target, "records out of order");
	if (record->body_case == PB__RECORD__BODY_FILE && path_climbs(record->file->path))
		return connection_nonsense(intake->target, "a path with '..' in it");
	if (!intake->failure)
		intake->failure = frame_write(intake, frame);
	return record_note(intake, record);
}

void intake_close(struct intake *intake)
{
	fd_release(&intake->fd);
	ending_deinit(&intake->ending);
	err_release(&intake->failure);
}
