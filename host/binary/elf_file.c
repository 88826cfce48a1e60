#include "host/binary/elf_file.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <zstd.h>

#include "host/base/text.h"
#include "host/binary/expansions.h"
#include "sonde/io.h"

#define COMPRESS_ZSTD 2
#define LOADS_MAX 256
// Debug information shrinks to about a fifth; what claims far more would only fill the memory.
#define EXPANSION_MAX 200

static bool range_is_within(uint64_t offset, uint64_t len, size_t total)
{
	return offset <= total && len <= total - offset;
}

static struct err *elf_file_read(struct elf_file *file)
{
	size_t segments = 0;
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF ||
	    !gelf_getehdr(file->elf, &file->header)) {
		elf_file_close(file);
		return err_new(ERR_FAILED, "it is no sound ELF file");
	}
	// libdw has no tables for k1om (so misspelt in elf.h), whose registers are x86-64's.
	if (file->header.e_machine == EM_K10M) {
		file->header.e_machine = EM_X86_64;
		gelf_update_ehdr(file->elf, &file->header);
	}
	file->arch = arch_by_elf_machine(file->header.e_machine);
	file->image.at = (const uint8_t *)elf_rawfile(file->elf, &file->image.left);
	file->truncated = !range_is_within(
		file->header.e_shoff, (uint64_t)file->header.e_shnum * file->header.e_shentsize,
		file->image.left);
	file->expansion_left = (uint64_t)file->image.left * EXPANSION_MAX;
	elf_getphdrnum(file->elf, &segments);
	for (size_t i = 0; i < MIN(segments, PN_XNUM) && file->loads.len < LOADS_MAX; i++) {
		GElf_Phdr segment;
		if (gelf_getphdr(file->elf, (int)i, &segment) && segment.p_type == PT_LOAD)
			VEC_PUSH(&file->loads, segment);
	}
	const void *id;
	ssize_t id_bytes = dwelf_elf_gnu_build_id(file->elf, &id);
	if (id_bytes >= 2 && id_bytes <= BUILD_ID_MAX_BYTES)
		file->build_id = text_hex(id, (size_t)id_bytes);
	return NULL;
}

struct err *elf_file_open(struct elf_file *file, const char *path)
{
	struct stat status;
	*file = (struct elf_file){ 0 };
	SCOPED_FD int fd = io_open_regular(path, &status);
	if (fd < 0)
		return err_new(ERR_FAILED, "%s", strerror(errno));
	elf_version(EV_CURRENT);
	// A private mapping, so that sections can be mended in memory.
	file->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	file->fd = file->elf ? fd_take(&fd) : -1;
	TRY(elf_file_read(file));
	if (!elf_file_may_be_split(file))
		elf_file_release_fd(file);
	return NULL;
}

void elf_file_release_fd(struct elf_file *file)
{
	if (file->fd >= 0 && elf_cntl(file->elf, ELF_C_FDREAD) == 0)
		fd_release(&file->fd);
}

struct err *elf_file_adopt(struct elf_file *file, struct buf *bytes)
{
	elf_version(EV_CURRENT);
	*file = (struct elf_file){ .fd = -1, .elf = elf_memory((char *)bytes->at, bytes->len) };
	VEC_PUSH(&file->owned, (void *)bytes->at);
	*bytes = (struct buf){ 0 };
	return elf_file_read(file);
}

void elf_file_close(struct elf_file *file)
{
	if (file->elf)
		fd_release(&file->fd);
	elf_end(file->elf);
	VEC_EACH(block, &file->owned)
		free(*block);
	VEC_FREE(&file->owned);
	VEC_EACH(mapping, &file->mapped)
		fs_unmap(mapping);
	VEC_FREE(&file->mapped);
	VEC_FREE(&file->loads);
	free(file->build_id);
	*file = (struct elf_file){ 0 };
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	size_t names;
	const char *name = elf_getshdrstrndx(file->elf, &names) == 0
				   ? elf_strptr(file->elf, names, header->sh_name)
				   : NULL;
	return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	GElf_Shdr ignored;
	header = header ? header : &ignored;
	for (Elf_Scn *section = NULL; file->elf && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) &&
		    str_eq(elf_file_section_name(file, header), name))
			return section;
	return NULL;
}

bool elf_file_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *header)
{
	for (int i = 0; i < file->header.e_phnum; i++)
		if (gelf_getphdr(file->elf, i, header) && header->p_type == type)
			return true;
	return false;
}

// Cut short where the file is.
static struct cursor bytes_within(const struct elf_file *file, uint64_t offset, uint64_t len)
{
	struct cursor image = file->image;
	cursor_take(&image, offset);
	return cursor_over(image.at, (size_t)MIN(len, image.left));
}

struct cursor elf_file_section_bytes(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	if (!elf_file_section(file, name, &header) || header.sh_type == SHT_NOBITS)
		return cursor_over(NULL, 0);
	return bytes_within(file, header.sh_offset, header.sh_size);
}

struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
	VEC_EACH(load, &file->loads) {
		uint64_t into = address - load->p_vaddr;
		if (into < load->p_filesz)
			return bytes_within(file, load->p_offset + into, load->p_filesz - into);
	}
	return cursor_over(NULL, 0);
}

// Segments may share a page of the file, and each has its own distance to its address.
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	bool found = false;
	VEC_EACH(load, &file->loads) {
		if (offset - load->p_offset < load->p_filesz && (!found || load->p_flags & PF_X)) {
			*address = load->p_vaddr + (offset - load->p_offset);
			found = true;
		}
	}
	return found;
}

// Most Arm instructions are unconditional, and begin with 0xe. So do Thumb's branches and its loads
// and stores of several registers, but seldom as Arm's arithmetic and single loads and stores do.
static int arm_likeness(unsigned top_byte)
{
	unsigned condition = top_byte >> 4;
	if (condition == 0xe)
		return top_byte >= 0xe1 && top_byte <= 0xe5 ? 3 : 1;
	return condition == 4 || condition == 6 || condition == 0xf ? -1 : 0; // rare conditions
}

bool elf_file_looks_like_thumb(const struct elf_file *file, uint64_t address)
{
	if (!file->arch || !file->arch->has_thumb)
		return false;
	for (uint64_t back = 0; back <= 32 && address % 4 == 0; back += 32) {
		struct cursor code = elf_file_bytes_at(file, address - back);
		int likeness = 0;
		for (int i = 0; i < 8; i++)
			likeness += arm_likeness((unsigned)(cursor_uint(&code, 4, false) >> 24));
		if (likeness >= 6)
			return false;
	}
	return true;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return elf_file_section_bytes(file, ".debug_info").left ||
	       elf_file_section_bytes(file, ".zdebug_info").left;
}

// Only split units, and clang's DWARF 5, have an address table.
bool elf_file_may_be_split(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_addr", NULL) != NULL;
}

bool elf_file_is_package(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_cu_index", NULL) != NULL;
}

uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag)
{
	GElf_Phdr segment;
	if (!elf_file_segment(file, PT_DYNAMIC, &segment))
		return 0;
	size_t word = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	for (struct cursor in = bytes_within(file, segment.p_offset, segment.p_filesz); in.left;) {
		uint64_t found = cursor_uint(&in, word, elf_file_is_big_endian(file));
		uint64_t value = cursor_uint(&in, word, elf_file_is_big_endian(file));
		if (found == (uint64_t)tag || found == DT_NULL)
			return found ? value : 0;
	}
	return 0;
}

static bool decompress(uint32_t type, void *plain, size_t len, const void *packed,
		       size_t packed_len)
{
	if (type == COMPRESS_ZSTD)
		return ZSTD_decompress(plain, len, packed, packed_len) == len;
	struct libdeflate_decompressor *zlib = mem_check(libdeflate_alloc_decompressor());
	bool whole = type == ELFCOMPRESS_ZLIB &&
		     libdeflate_zlib_decompress(zlib, packed, packed_len, plain, len, NULL) ==
			     LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(zlib);
	return whole;
}

// NULL if it is damaged.
static void *expansion_get(struct elf_file *file, const char *dir, uint32_t type,
			   struct cursor packed, size_t len)
{
	void *plain = expansion_map(dir, packed, len);
	if (plain) {
		VEC_PUSH(&file->mapped, { plain, len });
		return plain;
	}
	plain = malloc(len + 1); // not mem_zalloc: the size is the file's own claim
	VEC_PUSH(&file->owned, plain);
	if (!plain || !decompress(type, plain, len, packed.at, packed.left))
		return NULL;
	expansion_store(dir, packed, plain, len);
	return plain;
}

static bool section_expand(struct elf_file *file, const char *dir, Elf_Scn *section,
			   GElf_Shdr *header)
{
	GElf_Chdr compression;
	Elf_Data *data = elf_getdata(section, NULL);
	size_t skip = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	if (!data || data->d_size < skip || !gelf_getchdr(section, &compression) ||
	    compression.ch_size > file->expansion_left)
		return false;
	file->expansion_left -= compression.ch_size;
	void *plain = expansion_get(file, dir, compression.ch_type,
				    cursor_over((uint8_t *)data->d_buf + skip, data->d_size - skip),
				    compression.ch_size);
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	if (!plain || !gelf_update_shdr(section, header))
		return false;
	data->d_buf = plain;
	data->d_size = compression.ch_size;
	data->d_type = ELF_T_BYTE;
	return true;
}

// They tell of variables and macros, or index what sonde indexes itself.
static bool is_never_read(const char *name)
{
	static const char *const prefixes[] = { ".debug_loc", ".debug_mac", ".debug_pub",
						".debug_gnu_pub", ".debug_names" };
	ARRAY_EACH(prefix, prefixes)
		if (str_starts(name, *prefix))
			return true;
	return false;
}

bool elf_file_expand(struct elf_file *file, const char *expansions_dir)
{
	bool is_whole = true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
			continue;
		bool is_needed = !is_never_read(elf_file_section_name(file, &header));
		if (is_needed && section_expand(file, expansions_dir, section, &header))
			continue;
		is_whole &= !is_needed;
		header.sh_type = SHT_NOBITS; // or libdw would expand it, and with no limit
		gelf_update_shdr(section, &header);
	}
	return is_whole;
}
