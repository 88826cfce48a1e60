#include "target-agent/files.h"

#include <elf.h>

#include "proto/message.h"
#include "sonde/clock.h"
#include "target-agent/file_open.h"

#define HEAD_BYTES 4096 // reaches the build id
#define FIRST_FILES 4
#define FIRST_FILE_MAX_BYTES (4 * MIB)

void files_init(struct files *files, struct outbox *outbox, size_t descriptor_budget)
{
	*files = (struct files){ .outbox = outbox, .budget = descriptor_budget };
	files->holds = (struct file_holds){ &files->lock, outbox ? outbox->wake_fd : -1 };
	pthread_mutex_init(&files->lock, NULL);
	io_read_file("/proc/sys/kernel/random/boot_id", &files->boot_id, 64);
}

void files_deinit(struct files *files)
{
	VEC_EACH(file, &files->all) {
		fd_release(&(*file)->fd);
		map_deinit(&(*file)->mappers);
		free((*file)->path);
		free(*file);
	}
	VEC_FREE(&files->all);
	file_holds_deinit(&files->holds);
	map_deinit(&files->by_identity);
	buf_deinit(&files->boot_id);
	pthread_mutex_destroy(&files->lock);
}

static struct held_file *file_add(struct files *files, Pb__FileKind kind, uint32_t pid,
				  const char *path)
{
	size_t len = strlen(path) - (str_ends(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
	struct held_file *file = MEM_NEW(struct held_file);
	*file = (struct held_file){
		.id = (uint32_t)VEC_PUSH(&files->all, file) + 1,
		.kind = kind,
		.path = str_from(path, len),
		.pid = pid,
		.fd = -1,
		.is_code = true,
	};
	return file;
}

// A stamp lets the host recognise a file without anyone reading it whole.
static void file_stamp(struct files *files, struct held_file *file, struct buf *evidence)
{
	buf_put(evidence, files->boot_id.at, files->boot_id.len);
	file->stamp = digest_of(evidence->at, evidence->len);
	file->has_stamp = files->boot_id.len > 0;
}

// With the build id, the host can find a file that never arrived among its own.
static void build_id_find(struct held_file *file, const struct buf *head)
{
	for (size_t at = 0; at + sizeof(Elf32_Nhdr) < head->len; at += 4) {
		struct cursor in = cursor_over(head->at + at, head->len - at);
		Elf32_Nhdr note;
		char owner[4];
		cursor_copy(&in, &note, sizeof(note));
		cursor_copy(&in, owner, sizeof(owner));
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(owner) &&
		    memcmp(owner, "GNU", sizeof(owner)) == 0 &&
		    note.n_descsz <= MIN(in.left, sizeof(file->build_id))) {
			cursor_copy(&in, file->build_id, file->build_id_bytes = note.n_descsz);
			return;
		}
	}
}

static void head_read(int fd, struct buf *head)
{
	ssize_t got = pread(fd, buf_room(head, HEAD_BYTES), HEAD_BYTES, 0);
	head->len = got < 0 ? 0 : (size_t)got;
}

bool file_has_build_id(int fd, ProtobufCBinaryData build_id)
{
	struct held_file file = { 0 };
	SCOPED_BUF struct buf head = { 0 };
	head_read(fd, &head);
	build_id_find(&file, &head);
	return build_id.len && build_id.len == file.build_id_bytes &&
	       memcmp(build_id.data, file.build_id, build_id.len) == 0;
}

// Past the budget, a file that has a name is opened again when it is needed.
static void descriptor_keep(struct files *files, struct held_file *file, int fd,
			    const struct stat *status)
{
	if (files->holds.descriptors < files->budget || !status->st_nlink)
		file_holds_keep(&files->holds, file, fd);
	else
		close(fd);
}

static void file_hold(struct files *files, struct held_file *file, int fd)
{
	struct stat status = { 0 };
	fstat(fd, &status);
	file->inode = status.st_ino;
	file->size = (uint64_t)status.st_size;
	file->mtime_ns = timespec_ns(status.st_mtim);
	file->ctime_ns = timespec_ns(status.st_ctim);

	SCOPED_BUF struct buf evidence = { 0 };
	head_read(fd, &evidence);
	file->is_code = evidence.len >= SELFMAG && memcmp(evidence.at, ELFMAG, SELFMAG) == 0;
	if (file->kind == FILE_KIND(ELF)) {
		build_id_find(file, &evidence);
		uint64_t identity[] = { status.st_dev, file->inode, file->size, file->mtime_ns,
					file->ctime_ns };
		buf_put(&evidence, identity, sizeof(identity));
	}
	if (file->kind == FILE_KIND(ELF) || file->kind == FILE_KIND(VDSO))
		file_stamp(files, file, &evidence);

	descriptor_keep(files, file, fd, &status);
}

// An inode that is not held may be another file's by now, with the same size and date.
static bool is_unchanged(const struct held_file *file, const struct stat *status)
{
	return (uint64_t)status->st_size == file->size &&
	       timespec_ns(status->st_mtim) == file->mtime_ns &&
	       timespec_ns(status->st_ctim) == file->ctime_ns;
}

// Whether a new mapping with the file's device and inode is of that file, which can be overwritten
// between two runs of a program. If so, it is held again where that is of use.
static bool file_revisit(struct files *files, struct held_file *file, uint32_t tid,
			 const struct mapping *mapping)
{
	struct stat status;
	bool is_safe = file->released || file->is_copy;
	if (file->problem || file->kind == FILE_KIND(VDSO))
		return !file->problem;
	if (file_is_pinned(file))
		return !file_has_changed(file, file->fd);
	if (is_safe && file_status(tid, mapping, &status) && is_unchanged(file, &status))
		return true;
	SCOPED_FD int fd = file_open_mapped(tid, mapping);
	if (fd < 0 || fstat(fd, &status) != 0) {
		if (mapping->generation && file->generation)
			return mapping->generation == file->generation;
		return file->mappers.len && str_starts(mapping->path, file->path);
	}
	if (!is_unchanged(file, &status))
		return false;
	if (!is_safe)
		descriptor_keep(files, file, fd_take(&fd), &status);
	return true;
}

static struct held_file *file_from_mapping(struct files *files, uint32_t pid,
					   const struct mapping *mapping, bool is_vdso)
{
	int fd = is_vdso ? file_open_vdso(pid, mapping) : file_open_mapped(pid, mapping);
	int reason = errno;
	struct held_file *file =
		file_add(files, is_vdso ? FILE_KIND(VDSO) : FILE_KIND(ELF), pid, mapping->path);
	file->generation = mapping->generation;
	file->is_copy = is_vdso || fd < 0;
	if (fd < 0 && !is_vdso)
		fd = file_open_memory_image(pid, mapping);
	if (fd >= 0)
		file_hold(files, file, fd);
	else
		file->problem = reason == EACCES ? "this user may not read it"
						 : "it was gone before it could be opened";
	return file;
}

// The layers of an overlay have one volume, and a device each.
static uint64_t volume_key(uint64_t volume, uint64_t device)
{
	return XXH3_64bits_withSeed(&volume, sizeof(volume), device);
}

// The subvolumes of a btrfs have one device in mappings, and each numbers its inodes by itself.
static struct held_file *file_find(struct files *files, uint32_t pid, const struct mapping *mapping,
				   uint64_t device, uint64_t inode)
{
	struct held_file *file = map_get_pointer(&files->by_identity, device, inode);
	uint64_t volume = file && file->volume ? file_volume(pid, mapping) : 0;
	return volume ? map_get_pointer(&files->by_identity, volume_key(volume, device), inode)
		      : file;
}

static void file_index(struct files *files, struct held_file *file, const struct mapping *mapping,
		       uint64_t device, uint64_t inode)
{
	uint64_t volume = mapping->inode ? file_volume(file->pid, mapping) : 0;
	file->volume = volume == device ? 0 : volume;
	map_claim(&files->by_identity, device, inode)->pointer = file;
	if (file->volume)
		map_claim(&files->by_identity, volume_key(volume, device), inode)->pointer = file;
}

struct code_range files_resolve(struct files *files, uint32_t pid, uint32_t tid,
				const struct mapping *mapping)
{
	struct code_range range = {
		mapping->start, mapping->end, mapping->start, REGION(ANONYMOUS), 0, NULL
	};
	bool is_vdso = str_eq(mapping->path, "[vdso]");
	if (!is_vdso &&
	    (mapping->path[0] != '/' || str_starts(mapping->path, "//anon") ||
	     str_starts(mapping->path, "/anon_hugepage") || str_starts(mapping->path, "/dev/zero")))
		return range;
	// Kernels before 3.16 give no inode, so the path stands in for it.
	uint64_t device = is_vdso ? mapping->start > UINT32_MAX : mapping->device;
	uint64_t inode =
		mapping->inode ? mapping->inode : XXH3_64bits(mapping->path, strlen(mapping->path));

	pthread_mutex_lock(&files->lock);
	struct held_file *file = file_find(files, tid, mapping, device, inode);
	if ((!file || !file_revisit(files, file, tid, mapping)) && files->all.len < FILES_MAX) {
		file = file_from_mapping(files, tid, mapping, is_vdso);
		file_index(files, file, mapping, device, inode);
	}
	if (file && !is_vdso && !file->problem)
		file_holds_map(&files->holds, file, pid, mapping);
	if (file && file->is_code)
		range = (struct code_range){
			mapping->start, mapping->end, is_vdso ? 0 : mapping->offset,
			REGION(FILE),	file->id,     file->path
		};
	pthread_mutex_unlock(&files->lock);
	return range;
}

uint32_t files_adopt(struct files *files, Pb__FileKind kind, uint32_t pid, const char *path, int fd)
{
	uint32_t id = 0;
	pthread_mutex_lock(&files->lock);
	if (files->all.len < FILES_MAX) {
		struct held_file *file = file_add(files, kind, pid, path);
		file->found = true;
		file_hold(files, file, fd_take(&fd));
		id = file->id;
	}
	pthread_mutex_unlock(&files->lock);
	fd_release(&fd);
	return id;
}

static struct held_file *file_by_id(struct files *files, uint32_t id)
{
	return id && id <= files->all.len ? files->all.at[id - 1] : NULL;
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
	bool is_offered = file && (file->announced || file->found);
	pthread_mutex_unlock(&files->lock);
	return is_offered;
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
	out->path = pb_text(file->path);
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

static void announce(struct files *files, struct held_file *file)
{
	if (!file || file->announced)
		return;
	Pb__File description;
	Pb__Record record = PB__RECORD__INIT;
	describe(file, &description);
	record.body_case = PB__RECORD__BODY_FILE;
	record.file = &description;
	file->announced = outbox_add(files->outbox, &record);
}

void files_announce(struct files *files, uint32_t id)
{
	pthread_mutex_lock(&files->lock);
	announce(files, file_by_id(files, id));
	// The program, its loader, the vDSO and libc. Whether samples touch some of them is chance,
	// and a second run should find all that it needs in the host's cache.
	for (size_t i = 0; i < MIN(files->all.len, FIRST_FILES); i++)
		if (files->all.at[i]->is_code && files->all.at[i]->size <= FIRST_FILE_MAX_BYTES &&
		    files->all.at[i]->kind != FILE_KIND(KALLSYMS))
			announce(files, files->all.at[i]);
	pthread_mutex_unlock(&files->lock);
}

// The symbols take a while to read, so that waits until the host turns out to lack them. They
// follow from the boot, the modules, and whether this user may see addresses.
static struct held_file *kallsyms_add(struct files *files)
{
	struct held_file *file = file_add(files, FILE_KIND(KALLSYMS), 0, "/proc/kallsyms");
	SCOPED_BUF struct buf evidence = { 0 };
	SCOPED_BUF struct buf modules = { 0 };
	io_read_file("/sys/kernel/notes", &evidence, HEAD_BYTES);
	build_id_find(file, &evidence);
	io_read_file("/proc/kallsyms", &evidence, 2 * (size_t)HEAD_BYTES);
	io_read_file("/proc/modules", &modules, MIB);
	for (char *rest = buf_text(&modules); rest;) { // without the use counts, which come and go
		const char *line = strsep(&rest, "\n");
		const char *address = strstr(line, " 0x");
		buf_put(&evidence, line, strcspn(line, " "));
		buf_put_text(&evidence, address ? address : "");
	}
	file_stamp(files, file, &evidence);
	return file;
}

void files_announce_kernel(struct files *files)
{
	pthread_mutex_lock(&files->lock);
	if (!files->kallsyms_id)
		files->kallsyms_id = kallsyms_add(files)->id;
	announce(files, file_by_id(files, files->kallsyms_id));
	pthread_mutex_unlock(&files->lock);
}

// Not under the lock: the workers need that to drain their rings.
static void kallsyms_load(struct files *files, struct held_file *file)
{
	int fd = file_open_kallsyms();
	pthread_mutex_lock(&files->lock);
	file->is_copy = true;
	if (fd >= 0)
		file_hold(files, file, fd);
	else
		file->problem = "this user may not read it";
	pthread_mutex_unlock(&files->lock);
}

int files_open(struct files *files, uint32_t id, const char **problem)
{
	pthread_mutex_lock(&files->lock);
	struct held_file *file = file_by_id(files, id);
	pthread_mutex_unlock(&files->lock);
	if (file && file->kind == FILE_KIND(KALLSYMS) && file->fd < 0 && !file->problem)
		kallsyms_load(files, file);
	*problem = file ? file->problem : "the agent holds no such file";
	if (*problem)
		return -1;
	pthread_mutex_lock(&files->lock);
	SCOPED_FD int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	bool is_copy = fd >= 0 && file->is_copy;
	uint32_t viewer = viewer_of(file);
	pthread_mutex_unlock(&files->lock);
	if (fd < 0)
		fd = file_open_path(viewer, file->path, file->inode);
	if (fd >= 0 && (is_copy || !file_has_changed(file, fd)))
		return fd_take(&fd);
	*problem = fd < 0 ? "it was gone before it could be sent"
			  : "it was changed after the program mapped it";
	return -1;
}
