#include "target-agent/file_holds.h"

#include <sys/eventfd.h>

#include "sonde/disk.h"
#include "sonde/io.h"
#include "target-agent/file_open.h"
#include "target-agent/procfs.h"
#include "target-agent/scratch.h"

// No record tells of munmap(), so /proc is asked about a few files at a time.
#define CHECK_INTERVAL_NS (200 * NS_PER_MS)
#define CHECKS_MAX 64
#define ACTIVE_MANY 1024
#define SPOOL_MAX_BYTES (256 * MIB)
#define FLEETING_MAX_BYTES (64 * MIB)
#define COPY_STEP_BYTES (4 * MIB)
#define COPY_BLOCK_BYTES (64 * KIB)

static void readers_remove(struct file_holds *holds)
{
	VEC_EACH(reader, &holds->readers)
		fd_release(&reader->wake_fd);
	VEC_FREE(&holds->readers);
}

void file_holds_deinit(struct file_holds *holds)
{
	readers_remove(holds);
	VEC_FREE(&holds->active);
	VEC_EACH(fd, &holds->closing)
		fd_release(fd);
	VEC_FREE(&holds->closing);
	map_deinit(&holds->first_mounts);
	map_deinit(&holds->headless);
	if (holds->copying)
		fd_release(&holds->copy_fd);
}

void file_holds_note_mounts(struct file_holds *holds)
{
	SCOPED_BUF struct buf table = { 0 };
	procfs_read((uint32_t)getpid(), "mountinfo", &table);
	for (char *rest = buf_text(&table); rest && *rest;)
		map_claim(&holds->first_mounts, strtoull(strsep(&rest, "\n"), NULL, 10), 0)->value =
			1;
}

bool file_holds_is_fleeting(const struct file_holds *holds, int fd, uint64_t size)
{
	SCOPED_FREE char *name = str_format("fdinfo/%d", fd);
	SCOPED_BUF struct buf info = { 0 };
	if (!holds->first_mounts.len || size > FLEETING_MAX_BYTES)
		return false;
	procfs_read((uint32_t)getpid(), name, &info);
	const char *line = strstr(buf_text(&info), "\nmnt_id:");
	return line &&
	       !map_get(&holds->first_mounts, strtoull(line + strlen("\nmnt_id:"), NULL, 10), 0);
}

bool file_holds_has_room(struct file_holds *holds, int copy_fd, uint64_t size)
{
	pthread_mutex_lock(holds->lock);
	bool fits = holds->spooled_bytes + size <= SPOOL_MAX_BYTES;
	pthread_mutex_unlock(holds->lock);
	return fits && disk_has_room(copy_fd, size);
}

// A copy that was made ahead of need must go in the same way as a file that is pinned.
static bool is_watched(const struct held_file *file)
{
	return file_is_pinned(file) || (file->has_spool_share && !file->announced);
}

static void activate(struct file_holds *holds, struct held_file *file)
{
	if (!file->is_active)
		VEC_PUSH(&holds->active, file);
	file->is_active = true;
}

void file_holds_keep(struct file_holds *holds, struct held_file *file, int fd)
{
	file->fd = fd;
	holds->descriptors++;
	activate(holds, file);
	if (!file->is_fleeting || file->is_copy)
		return;
	holds->has_unmapped = true;
	eventfd_write(holds->wake_fd, 1);
}

// The vDSO has no mappers, and its copy stays.
void file_holds_keep_copy(struct file_holds *holds, struct held_file *file, int fd)
{
	file->is_copy = true;
	file->has_spool_share = file->kind == FILE_KIND(ELF);
	holds->spooled_bytes += file->has_spool_share ? file->size : 0;
	file_holds_keep(holds, file, fd);
}

// Closing can take long: it may free a deleted file's blocks, or wait for FUSE.
void file_holds_close(struct file_holds *holds, struct held_file *file)
{
	holds->spooled_bytes -= file->has_spool_share ? file->size : 0;
	file->has_spool_share = file->is_copy = false;
	if (file->fd < 0)
		return;
	holds->descriptors--;
	VEC_PUSH(&holds->closing, fd_take(&file->fd));
}

static void mapper_remove(struct file_holds *holds, struct held_file *file, uint32_t pid)
{
	map_remove(&file->mappers, pid, 0);
	if (file->mappers.len || !is_watched(file))
		return;
	file->unmapped_ns = clock_now_ns();
	holds->has_unmapped = true;
	VEC_EACH(reader, &holds->readers)
		eventfd_write(reader->wake_fd, 1);
}

void file_holds_map(struct file_holds *holds, struct held_file *file, uint32_t pid,
		    const struct mapping *mapping)
{
	for (size_t i = 0; i < holds->active.len; i++) {
		struct held_file *other = holds->active.at[i];
		if (other != file && map_get(&other->mappers, pid, 0) == mapping->start)
			mapper_remove(holds, other, pid);
	}
	map_claim(&file->mappers, pid, 0)->value = mapping->start;
	file->mapped_bytes = mapping->end - mapping->start;
	activate(holds, file);
}

// A process outlives its main thread for as long as it has others.
static bool ends_process(struct file_holds *holds, const struct perf_task_record *record)
{
	pthread_mutex_lock(holds->lock);
	bool may_end = record->pid == record->tid || map_get(&holds->headless, record->pid, 0);
	map_remove(&holds->headless, record->pid, 0);
	bool matters = false;
	for (size_t i = 0; may_end && !matters && i < holds->active.len; i++)
		matters = is_watched(holds->active.at[i]) &&
			  map_get(&holds->active.at[i]->mappers, record->pid, 0);
	pthread_mutex_unlock(holds->lock);
	if (!matters || !procfs_live_thread(record->pid))
		return may_end;
	pthread_mutex_lock(holds->lock);
	map_claim(&holds->headless, record->pid, 0)->value = 1;
	pthread_mutex_unlock(holds->lock);
	return false;
}

void file_holds_follow(struct file_holds *holds, const struct perf_task_record *record)
{
	bool forks = record->change == TASK_FORK;
	if (record->change == TASK_EXIT
		    ? !ends_process(holds, record)
		    : record->pid != record->tid || (!forks && record->change != TASK_EXEC))
		return;
	pthread_mutex_lock(holds->lock);
	for (size_t i = 0; i < holds->active.len; i++) {
		struct held_file *file = holds->active.at[i];
		uint64_t address =
			map_get(&file->mappers, forks ? record->parent_pid : record->pid, 0);
		if (address && forks)
			map_claim(&file->mappers, record->pid, 0)->value = address;
		else if (address)
			mapper_remove(holds, file, record->pid);
	}
	pthread_mutex_unlock(holds->lock);
}

int file_holds_add_reader(struct file_holds *holds)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_lock(holds->lock);
	VEC_PUSH(&holds->readers, { 0, fd });
	pthread_mutex_unlock(holds->lock);
	return fd;
}

void file_holds_drained(struct file_holds *holds, uint32_t reader, uint64_t time_ns)
{
	pthread_mutex_lock(holds->lock);
	holds->readers.at[reader].drained_ns = time_ns;
	if (holds->has_unmapped)
		eventfd_write(holds->wake_fd, 1);
	pthread_mutex_unlock(holds->lock);
}

void file_holds_end_sampling(struct file_holds *holds)
{
	readers_remove(holds);
	holds->sampling_over = holds->has_unmapped = true;
}

// With the lock, which it gives up while /proc is read.
static void mapper_check(struct file_holds *holds, struct held_file *file, uint32_t pid)
{
	uint64_t start = map_get(&file->mappers, pid, 0);
	struct mapping mapping = { start, start + file->mapped_bytes, .inode = file->inode,
				   .path = file->path };
	pthread_mutex_unlock(holds->lock);
	bool is_mapped = file_is_mapped(pid, &mapping);
	pthread_mutex_lock(holds->lock);
	if (map_get(&file->mappers, pid, 0) != start)
		return;
	if (is_mapped) {
		map_claim(&file->mappers, pid, 0)->value = mapping.start;
		file->mapped_bytes = mapping.end - mapping.start;
	} else {
		mapper_remove(holds, file, pid);
	}
}

// One process that maps a file is enough to keep it. Those that are not held need checking only
// so that they can be forgotten.
static void mappers_check(struct file_holds *holds)
{
	size_t checks = 0;
	bool checks_all = holds->active.len > ACTIVE_MANY;
	for (size_t left = holds->active.len; left && checks < CHECKS_MAX; left--) {
		struct held_file *file =
			holds->active.at[holds->next_checked++ % holds->active.len];
		for (size_t before = SIZE_MAX; (is_watched(file) || checks_all) &&
					       file->mappers.len && file->mappers.len < before;
		     checks++) {
			before = file->mappers.len;
			mapper_check(holds, file, file_any_mapper(file));
		}
	}
}

static uint64_t drained_ns(const struct file_holds *holds)
{
	uint64_t least_ns = UINT64_MAX;
	VEC_EACH(reader, &holds->readers)
		least_ns = MIN(least_ns, reader->drained_ns);
	return least_ns;
}

// Closes a pinned file that is due, or chooses it for copying. False if it is due soon.
static bool file_settle(struct file_holds *holds, struct held_file *file, enum file_demand demand)
{
	bool is_urgent =
		file->is_fleeting && !file->is_copy && file->mappers.len && !holds->sampling_over;
	if (file->announced || is_urgent) {
		if (!is_urgent && (file->mappers.len || demand == FILES_AWAITED))
			return true;
		if (!holds->copying) {
			holds->copying = file;
			holds->copy_fd = -1;
			holds->copied_bytes = 0;
		}
		return false;
	}
	bool is_needed =
		file->found ? demand != FILES_UNWANTED : file->mappers.len && !holds->sampling_over;
	if (is_needed)
		return true;
	if (file->unmapped_ns > drained_ns(holds))
		return false;
	file_holds_close(holds, file);
	return true;
}

static void files_settle(struct file_holds *holds, enum file_demand demand)
{
	size_t kept = 0;
	holds->has_unmapped = false;
	for (size_t i = 0; i < holds->active.len; i++) {
		struct held_file *file = holds->active.at[i];
		if (is_watched(file) &&
		    (file == holds->copying || !file_settle(holds, file, demand)))
			holds->has_unmapped = true;
		file->is_active = is_watched(file) || file->mappers.len;
		if (file->is_active)
			holds->active.at[kept++] = file;
		else
			map_deinit(&file->mappers);
	}
	holds->active.len = kept;
}

// Only this thread closes a file, so its descriptor needs no lock here.
static bool copy_advance(struct file_holds *holds, const struct held_file *file)
{
	uint64_t end = MIN(file->size, holds->copied_bytes + COPY_STEP_BYTES);
	if (holds->copy_fd < 0)
		holds->copy_fd = scratch_on_disk(holds->spool_dir);
	if (!holds->copied_bytes && !file_holds_has_room(holds, holds->copy_fd, file->size))
		return false;
	SCOPED_FREE uint8_t *block = mem_zalloc(1, COPY_BLOCK_BYTES);
	while (holds->copied_bytes < end) {
		ssize_t got = pread(file->fd, block,
				    (size_t)MIN(end - holds->copied_bytes, COPY_BLOCK_BYTES),
				    (off_t)(file->base + holds->copied_bytes));
		if (got <= 0 || !io_write_all(holds->copy_fd, block, (size_t)got))
			return false;
		holds->copied_bytes += (uint64_t)got;
	}
	return !file_has_changed(file, file->fd);
}

// A file that cannot be copied is closed all the same, and sought by its name when it is asked for.
static void copy_step(struct file_holds *holds)
{
	struct held_file *file = holds->copying;
	bool is_sound = !file->released && copy_advance(holds, file);
	if (is_sound && holds->copied_bytes < file->size)
		return;
	pthread_mutex_lock(holds->lock);
	file_holds_close(holds, file);
	if (is_sound)
		file_holds_keep_copy(holds, file, fd_take(&holds->copy_fd));
	pthread_mutex_unlock(holds->lock);
	fd_release(&holds->copy_fd);
	holds->copying = NULL;
}

bool file_holds_tend(struct file_holds *holds, enum file_demand demand)
{
	uint64_t now_ns = clock_now_ns();
	bool is_due = now_ns - holds->checked_ns >= CHECK_INTERVAL_NS;
	pthread_mutex_lock(holds->lock);
	if (is_due) {
		mappers_check(holds);
		holds->checked_ns = now_ns;
	}
	if (is_due || holds->has_unmapped)
		files_settle(holds, demand);
	__typeof__(holds->closing) closing = holds->closing;
	holds->closing = (__typeof__(closing)){ 0 };
	pthread_mutex_unlock(holds->lock);
	VEC_EACH(fd, &closing)
		fd_release(fd);
	VEC_FREE(&closing);
	if (!holds->copying)
		return false;
	copy_step(holds);
	return true;
}
