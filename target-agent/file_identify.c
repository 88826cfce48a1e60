#include "target-agent/file_identify.h"

#include "target-agent/elf_layout.h"
#include "target-agent/file_draft.h"
#include "target-agent/file_open.h"
#include "target-agent/procfs.h"
#include "target-agent/scratch.h"

#define COMPARE_BYTES 256
#define ZIP_ALIGNMENT 4096
#define ZIP_HEADER_MAX_BYTES (68 * KIB)
#define MEMBER_SEARCH_BYTES (1024 * MIB)

// One mapping's way to its file.
struct lookup {
	struct files *files;
	struct file_use use;
	uint32_t tid;
	uint64_t seen_ns;
	struct stat status;
	int fd, reason;	 // why it could not be opened
	bool is_private; // only its process's user may read it
};

bool mapping_is_anonymous(const struct mapping *mapping)
{
	const char *path = mapping->path;
	return !str_eq(path, "[vdso]") &&
	       (path[0] != '/' || str_starts(path, "//anon") ||
		str_starts(path, "/anon_hugepage") || str_starts(path, "/dev/zero") ||
		str_starts(path, "/SYSV"));
}

// Kernels before 3.16 give no inode, so the path stands in for it.
static struct file_key inode_key(const struct mapping *mapping)
{
	return (struct file_key){ mapping->device,
				  mapping->inode
					  ? mapping->inode
					  : XXH3_64bits(mapping->path, strlen(mapping->path)) };
}

static struct held_file *draft_create(const struct lookup *lookup, Pb__FileKind kind)
{
	struct held_file *draft = file_draft_create(kind, lookup->tid, lookup->use.mapping->path);
	draft->inode_key = inode_key(lookup->use.mapping);
	draft->generation = lookup->use.mapping->generation;
	return draft;
}

// Takes over `fd`, a scratch file; without one the draft has a problem.
static struct file_view copy_insert(struct lookup *lookup, struct held_file *draft, int fd)
{
	struct stat status = { 0 };
	draft->is_copy = true;
	if (fd >= 0 && fstat(fd, &status) == 0) {
		file_draft_read(draft, lookup->files, fd,
				lookup->is_private ? &lookup->status : &status);
	} else {
		draft->image_end = UINT64_MAX;
		draft->problem = lookup->reason == EACCES ? "this user may not read it"
							  : "it was gone before it could be opened";
	}
	return files_insert(lookup->files, draft, lookup->use);
}

static struct file_view vdso_find(struct lookup *lookup)
{
	const struct mapping *mapping = lookup->use.mapping;
	struct file_key key = { 1, mapping->start > UINT32_MAX };
	struct file_view view =
		files_claim(lookup->files, &lookup->files->by_content, key, lookup->use, NULL);
	if (view.id)
		return view;
	struct held_file *draft = file_draft_create(FILE_KIND(VDSO), lookup->tid, mapping->path);
	int fd = file_open_vdso(lookup->tid, mapping);
	draft->content_key = fd >= 0 ? key : (struct file_key){ 0 };
	return copy_insert(lookup, draft, fd);
}

// A file that can no longer be opened may be one that is known, or else is in the process's memory.
static struct file_view lost_find(struct lookup *lookup)
{
	struct files *files = lookup->files;
	const struct mapping *mapping = lookup->use.mapping;
	struct file_key key = inode_key(mapping);
	struct file_view known =
		files_claim(files, &files->by_inode, key, (struct file_use){ 0 }, NULL);
	bool is_same = mapping->generation && known.generation
			       ? mapping->generation == known.generation
			       : known.is_mapped || !known.image_end;
	is_same &= known.id && str_starts(mapping->path, known.path);
	int fd = is_same && !known.wants_descriptor ? -1
						    : file_open_memory_image(lookup->tid, mapping);
	if (is_same && fd < 0)
		return files_claim(files, &files->by_inode, key, lookup->use, NULL);
	return copy_insert(lookup, draft_create(lookup, FILE_KIND(ELF)), fd);
}

static bool lookup_open(struct lookup *lookup)
{
	if (lookup->fd < 0)
		lookup->fd = file_open_mapped(lookup->tid, lookup->use.mapping);
	lookup->reason = errno;
	return lookup->fd >= 0 && fstat(lookup->fd, &lookup->status) == 0;
}

static struct file_view content_claim(struct lookup *lookup, uint64_t part)
{
	return files_claim(lookup->files, &lookup->files->by_content,
			   file_content_key(&lookup->status, part), lookup->use, &lookup->fd);
}

// FUSE and NFS can refuse root what they give to the user.
static struct file_view private_find(struct lookup *lookup)
{
	struct file_holds *holds = &lookup->files->holds;
	const struct mapping *mapping = lookup->use.mapping;
	if (lookup->reason != EACCES || geteuid() ||
	    !file_copy_as_user(lookup->tid, mapping, &lookup->status, -1))
		return lost_find(lookup);
	struct file_view view = content_claim(lookup, 0);
	if (view.id && !view.wants_descriptor)
		return view;
	SCOPED_FD int copy = scratch_on_disk(holds->spool_dir);
	if (!file_holds_has_room(holds, copy, (uint64_t)lookup->status.st_size) ||
	    !file_copy_as_user(lookup->tid, mapping, &lookup->status, copy))
		return lost_find(lookup);
	struct held_file *draft = draft_create(lookup, FILE_KIND(ELF));
	draft->content_key = file_content_key(&lookup->status, 0);
	lookup->is_private = true;
	return copy_insert(lookup, draft, fd_take(&copy));
}

// The file that is there now need not be the one that was mapped, if this look comes late.
// Unlinking changes only the date of its status. A date in the future is another clock's.
static bool is_rewritten(const struct lookup *lookup)
{
	const struct stat *status = &lookup->status;
	uint64_t changed_ns = timespec_ns(status->st_nlink ? status->st_ctim : status->st_mtim);
	return changed_ns > lookup->seen_ns && changed_ns <= clock_read_ns(CLOCK_REALTIME);
}

// A runtime goes on writing to a file of generated code, which is no image.
static struct file_view rewritten_insert(struct lookup *lookup)
{
	SCOPED_BUF struct buf head = { 0 };
	struct elf_layout layout;
	if (!elf_layout_parse(file_part_read(lookup->fd, 0, ELF_HEAD_BYTES, &head), &layout))
		return (struct file_view){ 0 };
	struct held_file *draft =
		file_draft_create(FILE_KIND(ELF), lookup->tid, lookup->use.mapping->path);
	draft->image_end = UINT64_MAX;
	draft->problem = FILE_WAS_CHANGED;
	return files_insert(lookup->files, draft, lookup->use);
}

// A file's status tells whether it was overwritten, or its inode used again, since it was last
// seen.
static struct file_view whole_find(struct lookup *lookup)
{
	struct file_view view = { 0 };
	if (file_status(lookup->tid, lookup->use.mapping, &lookup->status) && !is_rewritten(lookup))
		view = content_claim(lookup, 0);
	if (view.id && !view.wants_descriptor)
		return view;
	if (!lookup_open(lookup))
		return view.id ? view : private_find(lookup);
	if (is_rewritten(lookup))
		return view.id ? view : rewritten_insert(lookup);
	view = content_claim(lookup, 0);
	if (view.id)
		return view;
	struct held_file *draft = draft_create(lookup, FILE_KIND(ELF));
	draft->content_key = file_content_key(&lookup->status, 0);
	file_draft_read(draft, lookup->files, fd_take(&lookup->fd), &lookup->status);
	return files_insert(lookup->files, draft, lookup->use);
}

// A library that is mapped from a zip is stored there whole, from the start of a page. 0 if none.
static uint64_t member_search(int fd, uint64_t offset)
{
	SCOPED_BUF struct buf head = { 0 };
	struct elf_layout layout;
	for (uint64_t base = offset; base && offset - base < MEMBER_SEARCH_BYTES;
	     base -= MIN(base, ZIP_ALIGNMENT))
		if (elf_layout_parse(file_part_read(fd, base, 4, &head), &layout) &&
		    elf_layout_parse(file_part_read(fd, base, ELF_HEAD_BYTES, &head), &layout) &&
		    offset - base < layout.loaded_end)
			return base;
	return 0;
}

static struct file_view member_find(struct lookup *lookup)
{
	SCOPED_BUF struct buf header = { 0 };
	uint64_t offset = lookup->use.mapping->offset;
	uint64_t base = lookup_open(lookup) ? member_search(lookup->fd, offset) : 0;
	struct file_view view = base ? content_claim(lookup, base) : (struct file_view){ 0 };
	if (!base || view.id)
		return view;
	size_t header_bytes = (size_t)MIN(base, ZIP_HEADER_MAX_BYTES);
	struct cursor name = zip_member_name(
		file_part_read(lookup->fd, base - header_bytes, header_bytes, &header));
	struct held_file *draft =
		file_draft_create(FILE_KIND(ELF), lookup->tid, lookup->use.mapping->path);
	if (name.left)
		draft->member_path =
			str_format("%s!/%.*s", draft->path, (int)MIN(name.left, KIB), name.at);
	draft->base = base;
	draft->content_key = file_content_key(&lookup->status, base);
	file_draft_read(draft, lookup->files, fd_take(&lookup->fd), &lookup->status);
	return files_insert(lookup->files, draft, lookup->use);
}

static struct code_range mapping_identify(struct lookup lookup, const struct mapping *mapping)
{
	struct code_range range = mapping_anonymous_range(mapping);
	lookup.use.mapping = mapping;
	if (mapping_is_anonymous(mapping))
		return range;
	bool is_vdso = mapping->path[0] == '[';
	uint64_t offset = is_vdso ? 0 : mapping->offset;
	struct file_view view = is_vdso ? vdso_find(&lookup) : whole_find(&lookup);
	if (view.is_archive && offset >= view.image_end)
		view = member_find(&lookup);
	fd_release(&lookup.fd);
	if (offset - view.base < view.image_end)
		range = (struct code_range){ mapping->start, mapping->end, offset - view.base,
					     REGION(FILE),   view.id,	   view.path };
	return range;
}

static bool memory_matches_file(uint32_t tid, uint64_t address, int fd, uint64_t offset)
{
	uint8_t in_memory[COMPARE_BYTES];
	SCOPED_BUF struct buf in_file = { 0 };
	size_t len = file_part_read(fd, offset, COMPARE_BYTES, &in_file).left;
	return len && procfs_memory(tid, address, in_memory, len) == len &&
	       memcmp(in_memory, in_file.at, len) == 0;
}

// Two segments may share a page of the file, so each that holds the neighbour's first is tried.
static struct code_range moved_find(struct lookup lookup, const struct mapping *neighbour,
				    const struct mapping *copy)
{
	uint32_t tid = lookup.tid;
	SCOPED_FD int fd = file_open_mapped(tid, neighbour);
	SCOPED_BUF struct buf head = { 0 };
	struct elf_layout layout;
	uint64_t page_bytes = (uint64_t)getpagesize();
	elf_layout_parse(file_part_read(fd, 0, ELF_HEAD_BYTES, &head), &layout);
	for (size_t pair = 0; pair < layout.count * layout.count; pair++) {
		const struct elf_segment *known = &layout.segments[pair / layout.count];
		const struct elf_segment *code = &layout.segments[pair % layout.count];
		if (!code->is_code || neighbour->offset + page_bytes <= known->offset ||
		    neighbour->offset >= known->offset + known->bytes)
			continue;
		uint64_t bias =
			neighbour->start - neighbour->offset + known->offset - known->address;
		struct mapping moved = *neighbour;
		moved.start = MAX(copy->start, bias + code->address);
		moved.end = MIN(copy->end, bias + code->address + code->bytes);
		moved.offset = moved.start - bias - code->address + code->offset;
		if (moved.start < moved.end &&
		    memory_matches_file(tid, moved.start, fd, moved.offset))
			return mapping_identify(lookup, &moved);
	}
	return (struct code_range){ 0 };
}

// A process that is gone cannot say; only its own program, which it could not have unloaded, is
// then taken to be in place.
static bool former_is_in_place(const struct lookup *lookup, const struct code_range *former,
			       bool was_program)
{
	const char *problem;
	uint64_t base = 0;
	uint8_t byte;
	SCOPED_FD int fd = files_open(lookup->files, former->id, &base, &problem);
	return memory_matches_file(lookup->tid, former->start, fd, base + former->offset) ||
	       (was_program && !procfs_memory(lookup->tid, former->start, &byte, 1));
}

struct code_range file_identify(struct files *files, uint32_t pid, uint32_t tid,
				const struct mapping *mapping, const struct file_clues *clues)
{
	struct lookup lookup = { files, { pid }, tid, clues->seen_ns, .fd = -1 };
	struct code_range range = clues->former;
	files_look_through(files, &range);
	if (range.id && former_is_in_place(&lookup, &range, clues->was_program))
		return range;
	ARRAY_EACH(neighbour, clues->neighbours)
		if (neighbour->path && (range = moved_find(lookup, neighbour, mapping)).end)
			return range;
	return clues->former.id ? mapping_anonymous_range(mapping)
				: mapping_identify(lookup, mapping);
}
