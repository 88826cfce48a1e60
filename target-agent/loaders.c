#include "target-agent/loaders.h"

#include <elf.h>

#include "sonde/io.h"
#include "sonde/limits.h"
#include "target-agent/machine.h"

#define LOADER_MAX_BYTES (4 * MIB) // a larger file is a driver that goes by the loader's name
#define SEGMENTS_MAX 64
#define DYNAMIC_MAX 512

static enum linkage header_read(int fd, Elf64_Ehdr *header)
{
	if (pread(fd, header, sizeof(*header), 0) != sizeof(*header) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return LINKAGE_UNKNOWN;
	return header->e_ident[EI_CLASS] == ELFCLASS64 ? LINKAGE_DYNAMIC : LINKAGE_FOREIGN;
}

static size_t items_read(int fd, void *out, size_t item_bytes, uint64_t count, uint64_t offset)
{
	ssize_t got = pread(fd, out, item_bytes * (size_t)count, (off_t)offset);
	return (size_t)MAX(got, 0) / item_bytes;
}

static void folders_add(struct str_vec *folders, char *list, const char *origin)
{
	for (const char *folder; (folder = strsep(&list, ":"));) {
		size_t skip = str_starts(folder, "$ORIGIN")	? strlen("$ORIGIN")
			      : str_starts(folder, "${ORIGIN}") ? strlen("${ORIGIN}")
								: 0;
		VEC_PUSH(folders, str_format("%s%s", skip ? origin : "", folder + skip));
	}
}

static void search_path_read(int fd, const Elf64_Phdr *segments, size_t count,
			     const Elf64_Phdr *dynamic, char text[PATH_MAX_BYTES])
{
	Elf64_Dyn entries[DYNAMIC_MAX];
	uint64_t strings = 0;
	uint64_t path = 0;
	size_t len = items_read(fd, entries, sizeof(*entries),
				MIN(dynamic->p_filesz / sizeof(*entries), DYNAMIC_MAX),
				dynamic->p_offset);
	for (size_t i = 0; i < len; i++) {
		if (entries[i].d_tag == DT_STRTAB)
			strings = entries[i].d_un.d_ptr;
		if (entries[i].d_tag == DT_RUNPATH || entries[i].d_tag == DT_RPATH)
			path = entries[i].d_un.d_val;
	}
	for (const Elf64_Phdr *load = segments; path && load < segments + count; load++)
		if (load->p_type == PT_LOAD && strings + path - load->p_vaddr < load->p_filesz)
			items_read(fd, text, 1, PATH_MAX_BYTES - 1,
				   strings + path - load->p_vaddr + load->p_offset);
}

enum linkage linkage_read(int fd, const char *origin, struct str_vec *folders)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[SEGMENTS_MAX];
	char list[PATH_MAX_BYTES] = "";
	enum linkage linkage = header_read(fd, &header);
	if (linkage != LINKAGE_DYNAMIC)
		return linkage;
	size_t count = items_read(fd, segments, sizeof(*segments),
				  MIN(header.e_phnum, SEGMENTS_MAX), header.e_phoff);
	linkage = LINKAGE_STATIC;
	for (size_t i = 0; i < count; i++) {
		if (segments[i].p_type == PT_INTERP)
			linkage = LINKAGE_DYNAMIC;
		if (segments[i].p_type == PT_DYNAMIC)
			search_path_read(fd, segments, count, &segments[i], list);
	}
	folders_add(folders, *list ? list : NULL, origin);
	return linkage;
}

bool loader_is_old(int fd)
{
	static const char variable[] = "OPENCL_LAYERS";
	SCOPED_FREE char *bytes = mem_resize(NULL, LOADER_MAX_BYTES, 1);
	return header_read(fd, &(Elf64_Ehdr){ 0 }) == LINKAGE_DYNAMIC &&
	       !memmem(bytes, items_read(fd, bytes, 1, LOADER_MAX_BYTES, 0), variable,
		       strlen(variable));
}

// The cache's format has changed over time, but it always holds whole paths.
static void system_folders_list(struct str_vec *folders)
{
	static const char name[] = "/libOpenCL.so";
	SCOPED_BUF struct buf cache = { 0 };
	SCOPED_BUF struct buf musl = { 0 };
	io_read_file("/etc/ld.so.cache", &cache, 16 * MIB);
	const char *text = buf_text(&cache);
	for (const char *end = text + cache.len; text < end; text += strlen(text) + 1)
		if (*text == '/' && strstr(text, name))
			VEC_PUSH(folders, path_dir(text));
	io_read_file("/etc/ld-musl-" AGENT_ARCH ".path", &musl, 64 * KIB);
	str_vec_split(folders, buf_text(&musl), ":\n");
	str_vec_split(folders, "/usr/lib64:/lib:/usr/local/lib:/usr/lib", ":");
}

// Gives -1 if the folders hold no loader of this architecture.
static int loader_open(const struct str_vec *folders)
{
	struct stat status;
	for (size_t i = 0; i < 2 * folders->len; i++) {
		SCOPED_FREE char *path =
			str_format("%s/libOpenCL.so%s", folders->at[i / 2], i % 2 ? "" : ".1");
		SCOPED_FD int fd = io_open_regular(path, &status);
		if (header_read(fd, &(Elf64_Ehdr){ 0 }) == LINKAGE_DYNAMIC)
			return fd_take(&fd);
	}
	return -1;
}

bool loader_found_is_old(const struct str_vec *folders)
{
	SCOPED(str_vec_deinit) struct str_vec system = { 0 };
	SCOPED_FD int fd = loader_open(folders);
	if (fd < 0) {
		system_folders_list(&system);
		fd = loader_open(&system);
	}
	return loader_is_old(fd);
}
