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
	pthread_mutex_init(&files->lock, NULL);
	io_read_file("/proc/sys/kernel/random/boot_id", &files->boot_id, 64);
}

void files_deinit(struct files *files)
{
	VEC_EACH(file, &files->all) {
		fd_release(&(*file)->fd);
		free((*file)->path);
		free(*file);
	}
	VEC_FREE(&files->all);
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

static void file_hold(struct files *files, struct held_file *file, int fd)
{
	struct stat status = { 0 };
	fstat(fd, &status);
	file->inode = status.st_ino;
	file->size = (uint64_t)status.st_size;
	file->mtime_ns = timespec_ns(status.st_mtim);

	SCOPED_BUF struct buf evidence = { 0 };
	ssize_t got = pread(fd, buf_room(&evidence, HEAD_BYTES), HEAD_BYTES, 0);
	evidence.len = got < 0 ? 0 : (size_t)got;
	file->is_code = evidence.len >= SELFMAG && memcmp(evidence.at, ELFMAG, SELFMAG) == 0;
	if (file->kind == FILE_KIND(ELF)) {
		build_id_find(file, &evidence);
		uint64_t identity[] = { status.st_dev, file->inode, file->size, file->mtime_ns,
					timespec_ns(status.st_ctim) };
		buf_put(&evidence, identity, sizeof(identity));
	}
	if (file->kind == FILE_KIND(ELF) || file->kind == FILE_KIND(VDSO))
		file_stamp(files, file, &evidence);

	if (files->held < files->budget || !status.st_nlink) {
		file->fd = fd;
		files->held++;
	} else {
		close(fd);
	}
}

static bool file_changed(const struct held_file *file, int fd)
{
	struct stat status;
	// JIT files grow, and are read only up to the size that was announced.
	return file->kind == FILE_KIND(ELF) &&
	       (fstat(fd, &status) != 0 || (uint64_t)status.st_size != file->size ||
		timespec_ns(status.st_mtim) != file->mtime_ns);
}

static int file_reopen(const struct held_file *file)
{
	return file->fd >= 0 ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0)
			     : file_open_path(file->pid, file->path, file->inode);
}

// A held inode cannot be reused, but it can be overwritten between two runs of a program.
static bool file_is_current(const struct held_file *file)
{
	if (file->problem)
		return false;
	SCOPED_FD int fd = file_reopen(file);
	return fd >= 0 && !file_changed(file, fd);
}

static struct held_file *file_from_mapping(struct files *files, uint32_t pid,
					   const struct mapping *mapping, bool is_vdso)
{
	int fd = is_vdso ? file_open_vdso(pid, mapping) : file_open_mapped(pid, mapping);
	int reason = errno;
	if (fd < 0 && !is_vdso)
		fd = file_open_memory_image(pid, mapping);
	struct held_file *file =
		file_add(files, is_vdso ? FILE_KIND(VDSO) : FILE_KIND(ELF), pid, mapping->path);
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

struct code_range files_resolve(struct files *files, uint32_t pid, const struct mapping *mapping)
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
	struct held_file *file = file_find(files, pid, mapping, device, inode);
	if ((!file || !file_is_current(file)) && files->all.len < FILES_MAX) {
		file = file_from_mapping(files, pid, mapping, is_vdso);
		file_index(files, file, mapping, device, inode);
	}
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

static void describe(struct held_file *file, Pb__File *out)
{
	pb__file__init(out);
	out->id = file->id;
	out->kind = file->kind;
	out->path = pb_text(file->path);
	PB_SET(out, size, file->size);
	PB_SET(out, pid, file->pid);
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
	SCOPED_FD int fd = file_reopen(file);
	if (fd >= 0 && !file_changed(file, fd))
		return fd_take(&fd);
	*problem = "it was changed after the program mapped it";
	return -1;
}
