#include "target-agent/file_draft.h"

#include "sonde/io.h"
#include "target-agent/elf_layout.h"
#include "target-agent/file_open.h"

#define ZIP_END_BYTES 22

struct held_file *file_draft_create(Pb__FileKind kind, uint32_t pid, const char *path)
{
	size_t len = strlen(path) - (str_ends(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
	struct held_file *file = MEM_NEW(struct held_file);
	*file = (struct held_file){
		.kind = kind, .path = str_from(path, len), .pid = pid, .fd = -1
	};
	return file;
}

void file_draft_destroy(struct held_file *file)
{
	fd_release(&file->fd);
	map_deinit(&file->mappers);
	free(file->path);
	free(file->member_path);
	free(file);
}

struct file_key file_content_key(const struct stat *status, uint64_t part)
{
	uint64_t identity[] = { status->st_dev,
				status->st_ino,
				(uint64_t)status->st_size,
				timespec_ns(status->st_mtim),
				timespec_ns(status->st_ctim),
				part };
	XXH128_hash_t hash = XXH3_128bits(identity, sizeof(identity));
	return (struct file_key){ hash.high64, hash.low64 };
}

struct cursor file_part_read(int fd, uint64_t offset, size_t len, struct buf *into)
{
	into->len = 0;
	ssize_t got = pread(fd, buf_room(into, len), len, (off_t)offset);
	into->len = (size_t)MAX(got, 0);
	return cursor_over(into->at, into->len);
}

// With the build id, the host can find a file that never arrived among its own.
static void build_id_set(struct held_file *file, struct cursor id)
{
	file->build_id_bytes = id.left;
	cursor_copy(&id, file->build_id, id.left);
}

// A stamp lets the host recognise a file without anyone reading it whole.
static void stamp_set(struct held_file *file, const struct files *files, struct buf *evidence)
{
	buf_put(evidence, files->boot_id.at, files->boot_id.len);
	file->stamp = digest_of(evidence->at, evidence->len);
	file->has_stamp = files->boot_id.len > 0;
}

static bool is_zip(int fd, struct cursor head, uint64_t size)
{
	SCOPED_BUF struct buf end = { 0 };
	return (head.left >= 4 && memcmp(head.at, "PK\3\4", 4) == 0) ||
	       (size >= ZIP_END_BYTES &&
		file_part_read(fd, size - ZIP_END_BYTES, 4, &end).left == 4 &&
		memcmp(end.at, "PK\5\6", 4) == 0);
}

void file_draft_read(struct held_file *file, const struct files *files, int fd,
		     const struct stat *status)
{
	SCOPED_BUF struct buf evidence = { 0 };
	struct elf_layout layout;
	struct cursor head = file_part_read(fd, file->base, ELF_HEAD_BYTES, &evidence);
	bool is_image = elf_layout_parse(head, &layout);
	file->fd = fd;
	file->inode = status->st_ino;
	file->whole_size = (uint64_t)status->st_size;
	file->mtime_ns = timespec_ns(status->st_mtim);
	file->is_nameless = file->is_copy || !status->st_nlink;
	file->size = file->base ? MIN(layout.end, file->whole_size - file->base) : file->whole_size;
	file->is_archive = !file->base && is_zip(fd, head, file->whole_size);
	if (!is_image)
		return;
	file->image_end = file->is_archive ? layout.loaded_end : UINT64_MAX;
	file->is_fleeting = !file->is_nameless && !file->found &&
			    file_holds_is_fleeting(&files->holds, fd, file->size);
	if (file->kind == FILE_KIND(ELF)) {
		struct file_key key = file_content_key(status, file->base);
		build_id_set(file, layout.build_id);
		buf_put(&evidence, &key, sizeof(key));
	}
	stamp_set(file, files, &evidence);
}

bool file_has_build_id(int fd, ProtobufCBinaryData build_id)
{
	SCOPED_BUF struct buf head = { 0 };
	struct cursor own = elf_build_id_find(file_part_read(fd, 0, ELF_HEAD_BYTES, &head));
	return own.left && own.left == build_id.len && memcmp(build_id.data, own.at, own.left) == 0;
}

uint32_t files_adopt(struct files *files, uint32_t pid, const char *path, int fd)
{
	struct stat status = { 0 };
	struct held_file *file = file_draft_create(FILE_KIND(ELF), pid, path);
	fstat(fd, &status);
	file->found = true;
	file_draft_read(file, files, fd, &status);
	return files_insert(files, file, (struct file_use){ 0 }).id;
}

// The symbols follow from the boot, the modules, and whether this user may see addresses.
static struct held_file *kallsyms_draft(const struct files *files)
{
	struct held_file *file = file_draft_create(FILE_KIND(KALLSYMS), 0, "/proc/kallsyms");
	SCOPED_BUF struct buf evidence = { 0 };
	SCOPED_BUF struct buf modules = { 0 };
	io_read_file("/sys/kernel/notes", &evidence, ELF_HEAD_BYTES);
	build_id_set(file, elf_build_id_find(cursor_over(evidence.at, evidence.len)));
	io_read_file("/proc/kallsyms", &evidence, 2 * (size_t)ELF_HEAD_BYTES);
	io_read_file("/proc/modules", &modules, MIB);
	for (char *rest = buf_text(&modules); rest;) { // without the use counts, which come and go
		const char *line = strsep(&rest, "\n");
		const char *address = strstr(line, " 0x");
		buf_put(&evidence, line, strcspn(line, " "));
		buf_put_text(&evidence, address ? address : "");
	}
	stamp_set(file, files, &evidence);
	return file;
}

void files_announce_kernel(struct files *files)
{
	if (!__atomic_exchange_n(&files->has_kernel, 1, __ATOMIC_RELAXED))
		files_announce(
			files,
			files_insert(files, kallsyms_draft(files), (struct file_use){ 0 }).id);
}
