#include "target-agent/files.h"

#include "proto/message.h"
#include "sonde/io.h"
#include "target-agent/file_draft.h"
#include "target-agent/file_open.h"

#define FIRST_FILES 4
#define FIRST_FILE_MAX_BYTES (4 * MIB)
#define SWEEP_STEP 2048

void files_init(struct files *files, struct outbox *outbox, size_t descriptor_budget)
{
	*files = (struct files){ .outbox = outbox,
				 .budget = descriptor_budget,
				 .sweep_count = SWEEP_STEP };
	files->holds = (struct file_holds){ &files->lock, outbox ? outbox->wake_fd : -1 };
	pthread_mutex_init(&files->lock, NULL);
	io_read_file("/proc/sys/kernel/random/boot_id", &files->boot_id, 64);
}

void files_deinit(struct files *files)
{
	struct u32_vec fds = { 0 };
	pthread_mutex_lock(&files->lock);
	files->outbox = NULL;
	files->holds.wake_fd = -1;
	files->holds.spool_dir = NULL;
	files->budget = 0;
	MAP_EACH(slot, &files->by_id)
		VEC_PUSH(&fds, (uint32_t)fd_take(&((struct held_file *)slot->pointer)->fd));
	pthread_mutex_unlock(&files->lock);
	VEC_EACH(fd, &fds)
		fd_release((int *)fd);
	VEC_FREE(&fds);
	if (files->has_intruder)
		return;
	MAP_EACH(slot, &files->by_id)
		file_draft_destroy(slot->pointer);
	map_deinit(&files->by_id);
	map_deinit(&files->by_content);
	map_deinit(&files->by_inode);
	file_holds_deinit(&files->holds);
	buf_deinit(&files->boot_id);
	pthread_mutex_destroy(&files->lock);
}

static struct held_file *file_by_id(struct files *files, uint32_t id)
{
	return map_get_pointer(&files->by_id, id, 0);
}

static const char *shown_path(const struct held_file *file)
{
	return file->member_path ? file->member_path : file->path;
}

// A file with a name can be opened again, so it leaves some room for those without. The last
// eighth is for JIT files.
static bool wants_descriptor(const struct files *files, const struct held_file *file)
{
	return file->fd < 0 && (file->image_end || file->found) && !file->released &&
	       !file->problem &&
	       files->holds.descriptors < files->budget / 8 * (file->is_nameless ? 7 : 5);
}

static struct file_view file_use(struct files *files, struct held_file *file, struct file_use use,
				 int *fd)
{
	if (!file)
		return (struct file_view){ 0 };
	bool was_mapped = file->mappers.len;
	file->epoch = files->epoch;
	if (fd && *fd >= 0 && wants_descriptor(files, file))
		file_holds_keep(&files->holds, file, fd_take(fd));
	if (use.mapping && file->image_end && file->kind == FILE_KIND(ELF) && !file->problem)
		file_holds_map(&files->holds, file, use.pid, use.mapping);
	return (struct file_view){ .id = file->id,
				   .path = shown_path(file),
				   .base = file->base,
				   .image_end = file->image_end,
				   .generation = file->generation,
				   .is_archive = file->is_archive,
				   .is_mapped = was_mapped,
				   .wants_descriptor = wants_descriptor(files, file) };
}

struct file_view files_claim(struct files *files, const struct map *index, struct file_key key,
			     struct file_use use, int *fd)
{
	pthread_mutex_lock(&files->lock);
	struct file_view view = file_use(files, map_get_pointer(index, key.a, key.b), use, fd);
	pthread_mutex_unlock(&files->lock);
	return view;
}

static void index_add(struct map *index, struct file_key key, struct held_file *file)
{
	if (key.a || key.b)
		map_claim(index, key.a, key.b)->pointer = file;
}

static void index_remove(struct map *index, struct file_key key, const struct held_file *file)
{
	if (map_get_pointer(index, key.a, key.b) == file)
		map_remove(index, key.a, key.b);
}

struct file_view files_insert(struct files *files, struct held_file *draft, struct file_use use)
{
	SCOPED_FD int fd = fd_take(&draft->fd);
	bool is_copy = draft->is_copy;
	pthread_mutex_lock(&files->lock);
	struct held_file *file =
		map_get_pointer(&files->by_content, draft->content_key.a, draft->content_key.b);
	if (!file) {
		file = MEM_TAKE(draft);
		file->id = ++files->last_id;
		file->is_copy = false;
		map_claim(&files->by_id, file->id, 0)->pointer = file;
		index_add(&files->by_content, file->content_key, file);
		index_add(&files->by_inode, file->inode_key, file);
	}
	if (is_copy && fd >= 0 && wants_descriptor(files, file))
		file_holds_keep_copy(&files->holds, file, fd_take(&fd));
	struct file_view view = file_use(files, file, use, &fd);
	pthread_mutex_unlock(&files->lock);
	if (draft)
		file_draft_destroy(draft);
	return view;
}

// Of a process that maps it, if there is one: its root is where the file is.
static uint32_t viewer_of(const struct held_file *file)
{
	uint32_t pid = file_any_mapper(file);
	return pid ? pid : file->pid;
}

static void describe(struct held_file *file, Pb__File *out)
{
	pb__file__init(out);
	out->id = file->id;
	out->kind = file->kind;
	out->path = pb_text(shown_path(file));
	PB_SET(out, size, file->size);
	PB_SET(out, pid, viewer_of(file));
	PB_SET(out, modified_ns, file->mtime_ns);
	if (file->has_stamp)
		PB_SET(out, stamp, pb_bytes(file->stamp.bytes, sizeof(file->stamp.bytes)));
	if (file->build_id_bytes)
		PB_SET(out, build_id, pb_bytes(file->build_id, file->build_id_bytes));
	if (file->problem)
		PB_SET(out, problem, pb_text(file->problem));
}

bool files_describe(struct files *files, uint32_t id, Pb__File *out)
{
	pthread_mutex_lock(&files->lock);
	struct held_file *file = file_by_id(files, id);
	if (file)
		describe(file, out);
	pthread_mutex_unlock(&files->lock);
	return file != NULL;
}

static void file_tell(struct files *files, struct held_file *file)
{
	Pb__File description;
	Pb__Record record = PB__RECORD__INIT;
	if (!file || file->announced || !files->outbox)
		return;
	if (files->announced++ == FILES_MAX)
		outbox_warn(files->outbox,
			    "samples touched more than %d files, and the later ones have no names; "
			    "collect for a shorter time",
			    FILES_MAX);
	if (files->announced > FILES_MAX)
		return;
	describe(file, &description);
	record.body_case = PB__RECORD__BODY_FILE;
	record.file = &description;
	file->announced = outbox_add(files->outbox, &record);
}

static void stand_in_tell(struct files *files, struct held_file *stand_in)
{
	Pb__Record record = PB__RECORD__INIT;
	record.body_case = PB__RECORD__BODY_STAND_IN;
	record.stand_in = &stand_in->stands_for;
	file_tell(files, file_by_id(files, stand_in->stands_for.file));
	stand_in->released = files->outbox && outbox_add(files->outbox, &record);
}

struct file_view files_add_stand_in(struct files *files, const char *path, uint32_t space)
{
	struct held_file *draft = file_draft_create(FILE_KIND(ELF), 0, path);
	draft->is_stand_in = draft->is_pending = true;
	pb__stand_in__init(&draft->stands_for);
	PB_SET(&draft->stands_for, space, space);
	return files_insert(files, draft, (struct file_use){ 0 });
}

void files_settle_stand_in(struct files *files, uint32_t id, uint32_t file, uint64_t shift)
{
	pthread_mutex_lock(&files->lock);
	struct held_file *stand_in = file_by_id(files, id);
	if (stand_in && stand_in->is_pending) {
		stand_in->is_pending = false;
		stand_in->stands_for.id = id;
		PB_SET(&stand_in->stands_for, file, file);
		PB_SET(&stand_in->stands_for, shift, shift);
		files->awaited -= stand_in->announced;
		if (stand_in->announced)
			stand_in_tell(files, stand_in);
	}
	pthread_mutex_unlock(&files->lock);
}

bool files_look_through(struct files *files, struct code_range *range)
{
	if (!range->id)
		return true;
	pthread_mutex_lock(&files->lock);
	const struct held_file *file = file_by_id(files, range->id);
	bool is_settled = !file || !file->is_pending;
	if (file && file->is_stand_in) {
		range->offset += file->stands_for.shift;
		file = file_by_id(files, file->stands_for.file);
	}
	range->id = file ? file->id : 0;
	range->path = file ? shown_path(file) : NULL;
	pthread_mutex_unlock(&files->lock);
	return is_settled;
}

uint32_t files_announce(struct files *files, uint32_t id)
{
	pthread_mutex_lock(&files->lock);
	struct held_file *file = file_by_id(files, id);
	uint32_t space = file ? file->stands_for.space : 0;
	if (!file || !file->is_stand_in) {
		file_tell(files, file);
	} else if (!file->announced) {
		file->announced = true;
		files->awaited += file->is_pending;
		if (!file->is_pending)
			stand_in_tell(files, file);
	}
	// The program, its loader, the vDSO and libc. Whether samples touch some of them is chance,
	// and a second run should find all that it needs in the host's cache.
	for (uint32_t first = 1; first <= FIRST_FILES; first++)
		if ((file = file_by_id(files, first)) && file->image_end &&
		    file->size <= FIRST_FILE_MAX_BYTES)
			file_tell(files, file);
	pthread_mutex_unlock(&files->lock);
	return space;
}

void files_release(struct files *files, uint32_t id)
{
	pthread_mutex_lock(&files->lock);
	struct held_file *file = file_by_id(files, id);
	if (file) {
		file->released = true;
		file_holds_close(&files->holds, file);
	}
	pthread_mutex_unlock(&files->lock);
}

bool files_is_offered(struct files *files, uint32_t id)
{
	pthread_mutex_lock(&files->lock);
	const struct held_file *file = file_by_id(files, id);
	bool is_offered = file && !file->is_stand_in && (file->announced || file->found);
	pthread_mutex_unlock(&files->lock);
	return is_offered;
}

// The kernel's symbols take a while to read, so that waits until the host turns out to lack them.
static void kallsyms_load(struct files *files, struct held_file *file)
{
	struct stat status = { 0 };
	int fd = file_open_kallsyms();
	fstat(fd, &status);
	pthread_mutex_lock(&files->lock);
	file->size = (uint64_t)status.st_size;
	file->is_copy = true;
	if (fd >= 0)
		file_holds_keep(&files->holds, file, fd);
	else
		file->problem = "this user may not read it";
	pthread_mutex_unlock(&files->lock);
}

static int file_reopen(struct files *files, struct held_file *file, uint64_t *base,
		       const char **problem)
{
	pthread_mutex_lock(&files->lock);
	SCOPED_FD int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	bool is_copy = fd >= 0 && file->is_copy;
	uint32_t viewer = viewer_of(file);
	uint64_t start = map_get(&file->mappers, viewer, 0);
	struct mapping mapping = { start, start + file->mapped_bytes, .inode = file->inode,
				   .path = file->path };
	pthread_mutex_unlock(&files->lock);
	*base = is_copy ? 0 : file->base;
	if (fd < 0)
		fd = file_open_mapped(viewer, &mapping);
	if (fd >= 0 && (is_copy || !file_has_changed(file, fd)))
		return fd_take(&fd);
	*problem = fd < 0 ? "it was gone before it could be sent" : FILE_WAS_CHANGED;
	return -1;
}

int files_open(struct files *files, uint32_t id, uint64_t *base, const char **problem)
{
	pthread_mutex_lock(&files->lock);
	struct held_file *file = file_by_id(files, id);
	bool is_unread =
		file && file->kind == FILE_KIND(KALLSYMS) && file->fd < 0 && !file->problem;
	if (file)
		file->openers++;
	pthread_mutex_unlock(&files->lock);
	*problem = "the agent holds no such file";
	if (!file)
		return -1;
	if (is_unread)
		kallsyms_load(files, file);
	*problem = file->problem;
	int fd = *problem ? -1 : file_reopen(files, file, base, problem);
	pthread_mutex_lock(&files->lock);
	file->openers--;
	pthread_mutex_unlock(&files->lock);
	return fd;
}

void files_mark(struct files *files, const struct u32_vec *ids)
{
	pthread_mutex_lock(&files->lock);
	VEC_EACH(id, ids)
		for (struct held_file *file = file_by_id(files, *id); file;
		     file = file_by_id(files, file->stands_for.file))
			file->epoch = files->epoch;
	files->unmarked--;
	pthread_mutex_unlock(&files->lock);
}

// One that was last used in the epoch before may be on its way to a worker.
static bool is_garbage(const struct files *files, const struct held_file *file)
{
	bool is_owed = (file->announced || file->found) && !file->released && !file->problem;
	return files->epoch - file->epoch > 1 && !file->is_active && !is_owed && !file->openers &&
	       file->kind == FILE_KIND(ELF) && file != files->holds.copying;
}

static void sweep(struct files *files)
{
	VEC(struct held_file *) garbage = { 0 };
	size_t in_use = 0;
	MAP_EACH(slot, &files->by_id) {
		struct held_file *file = slot->pointer;
		if (is_garbage(files, file))
			VEC_PUSH(&garbage, file);
		in_use += file->epoch == files->epoch || file->announced;
	}
	for (size_t i = 0; i < garbage.len; i++) {
		struct held_file *file = garbage.at[i];
		map_remove(&files->by_id, file->id, 0);
		index_remove(&files->by_content, file->content_key, file);
		index_remove(&files->by_inode, file->inode_key, file);
		file_holds_close(&files->holds, file);
		file_draft_destroy(file);
	}
	VEC_FREE(&garbage);
	files->sweep_count = files->by_id.len + MAX(SWEEP_STEP, in_use / 4);
}

bool files_tend(struct files *files, enum file_demand demand)
{
	pthread_mutex_lock(&files->lock);
	if (!files->sweep_count && !files->unmarked) {
		sweep(files);
	} else if (files->sweep_count && files->by_id.len >= files->sweep_count) {
		__atomic_store_n(&files->epoch, files->epoch + 1, __ATOMIC_RELAXED);
		files->unmarked = files->holds.readers.len;
		files->sweep_count = 0;
	}
	pthread_mutex_unlock(&files->lock);
	return file_holds_tend(&files->holds, demand);
}

bool files_are_awaited(struct files *files)
{
	pthread_mutex_lock(&files->lock);
	bool are_awaited = files->awaited;
	pthread_mutex_unlock(&files->lock);
	return are_awaited;
}

void files_end_sampling(struct files *files)
{
	pthread_mutex_lock(&files->lock);
	MAP_EACH(slot, &files->by_id) {
		struct held_file *file = slot->pointer;
		if (!file->is_pending || !file->announced)
			continue;
		file->is_pending = file->announced = false;
		file->problem = "its file system did not answer in time";
		file_tell(files, file);
	}
	file_holds_end_sampling(&files->holds);
	pthread_mutex_unlock(&files->lock);
}
