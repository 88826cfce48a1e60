#include "host/binary/dwarf_package.h"

#define COLUMNS_MAX 16
#define STRINGS_MAX_BYTES (1024 * MIB)
#define LONG_FORM 0xffffffff // in place of a length, where offsets have 64 bits

// The numbers that the index has for the sections that sonde reads.
enum kind {
	KIND_INFO = 1,
	KIND_ABBREV = 3,
	KIND_LINE = 4,
	KIND_STR_OFFSETS = 6,
	KIND_RNGLISTS = 8, // in version 5 only
};

struct section {
	const char *name;
	struct cursor bytes;
};

// As it is after decompression.
static struct cursor section_data(const struct dwarf_package *package, const char *name)
{
	Elf_Data *data = elf_getdata(elf_file_section(&package->file, name, NULL), NULL);
	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

static uint64_t number(const struct dwarf_package *package, struct cursor *in, size_t bytes)
{
	return cursor_uint(in, bytes, elf_file_is_big_endian(&package->file));
}

static bool index_read(struct dwarf_package *package)
{
	struct cursor in = section_data(package, ".debug_cu_index");
	struct cursor head = in;
	package->version = number(package, &in, 4) == 2 ? 2 : (unsigned)number(package, &head, 2);
	package->columns = (uint32_t)number(package, &in, 4);
	uint64_t units = number(package, &in, 4);
	uint64_t slots = number(package, &in, 4);
	if ((package->version != 2 && package->version != 5) || package->columns > COLUMNS_MAX)
		return false;
	struct cursor ids = cursor_take(&in, 8 * slots);
	struct cursor rows = cursor_take(&in, 4 * slots);
	package->kinds = cursor_take(&in, 4 * (uint64_t)package->columns);
	package->offsets = cursor_take(&in, 4 * units * package->columns);
	package->sizes = cursor_take(&in, 4 * units * package->columns);
	while (!in.failed && ids.left) {
		uint64_t id = number(package, &ids, 8);
		uint64_t row = number(package, &rows, 4);
		if (row && row <= units)
			map_claim(&package->rows, id, 0)->value = row;
	}
	return !in.failed;
}

bool dwarf_package_open(struct dwarf_package *package, const char *path)
{
	*package = (struct dwarf_package){ 0 };
	err_destroy(elf_file_open(&package->file, path));
	if (elf_file_is_package(&package->file) && elf_file_expand(&package->file, NULL) &&
	    index_read(package))
		return true;
	dwarf_package_close(package);
	return false;
}

void dwarf_package_close(struct dwarf_package *package)
{
	elf_file_close(&package->file);
	map_deinit(&package->rows);
	*package = (struct dwarf_package){ 0 };
}

// A unit's part of a section; empty if it has none.
static struct section part_of(const struct dwarf_package *package, uint64_t id, enum kind kind,
			      const char *name)
{
	struct cursor kinds = package->kinds;
	struct cursor offsets = package->offsets;
	struct cursor sizes = package->sizes;
	uint64_t row_at = 4 * (map_get(&package->rows, id, 0) - 1) * package->columns;
	cursor_take(&offsets, row_at);
	cursor_take(&sizes, row_at);
	while (kinds.left && (kind != KIND_RNGLISTS || package->version == 5)) {
		uint64_t offset = number(package, &offsets, 4);
		uint64_t size = number(package, &sizes, 4);
		if (number(package, &kinds, 4) != kind)
			continue;
		struct cursor all = section_data(package, name);
		cursor_take(&all, offset);
		return (struct section){ name, cursor_take(&all, size) };
	}
	return (struct section){ name };
}

// All units share one table of strings, which can be most of the package. This gives the unit a
// table of its own strings, and offsets into that.
static bool strings_gather(const struct dwarf_package *package, struct cursor unit,
			   struct cursor old_offsets, struct buf *offsets, struct buf *strings)
{
	struct cursor all = section_data(package, ".debug_str.dwo");
	size_t width = number(package, &unit, 4) == LONG_FORM ? 8 : 4;
	cursor_take(&unit, width == 8 ? 8 : 0);
	if (number(package, &unit, 2) >= 5 && old_offsets.left) {
		struct cursor header = cursor_take(&old_offsets, 2 * width);
		buf_put(offsets, header.at, header.left);
	}
	while (old_offsets.left >= width && strings->len < STRINGS_MAX_BYTES) {
		struct cursor rest = all;
		cursor_take(&rest, number(package, &old_offsets, width));
		const char *text = cursor_string(&rest);
		if (!text)
			return false;
		for (size_t i = 0; i < width; i++) {
			size_t byte = elf_file_is_big_endian(&package->file) ? width - 1 - i : i;
			VEC_PUSH(offsets, (uint8_t)((uint64_t)strings->len >> 8 * byte));
		}
		buf_put(strings, text, strlen(text) + 1);
	}
	return !unit.failed && !old_offsets.left;
}

static Elf_Scn *section_add(Elf *elf, size_t name, uint32_t type, struct cursor bytes)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);
	GElf_Shdr header = { .sh_name = (uint32_t)name, .sh_type = type, .sh_addralign = 1 };
	if (!data || !gelf_update_shdr(section, &header))
		return NULL;
	data->d_buf = (void *)bytes.at;
	data->d_size = bytes.left;
	data->d_align = 1;
	return section;
}

static bool sections_write(Elf *elf, const GElf_Ehdr *like, const struct section *sections,
			   size_t count)
{
	SCOPED_BUF struct buf names = { 0 };
	GElf_Ehdr header = { .e_type = ET_REL,
			     .e_machine = like->e_machine,
			     .e_version = EV_CURRENT };
	memcpy(header.e_ident, like->e_ident, EI_NIDENT);
	if (!gelf_newehdr(elf, like->e_ident[EI_CLASS]))
		return false;
	buf_put(&names, "", 1);
	for (size_t i = 0; i < count; i++) {
		if (sections[i].bytes.left &&
		    !section_add(elf, names.len, SHT_PROGBITS, sections[i].bytes))
			return false;
		buf_put(&names, sections[i].name, strlen(sections[i].name) + 1);
	}
	Elf_Scn *table = section_add(elf, 0, SHT_STRTAB, cursor_over(names.at, names.len));
	header.e_shstrndx = (uint16_t)elf_ndxscn(table);
	return table && gelf_update_ehdr(elf, &header) && elf_update(elf, ELF_C_WRITE) > 0;
}

bool dwarf_package_extract(const struct dwarf_package *package, uint64_t id, int fd)
{
	SCOPED_BUF struct buf offsets = { 0 };
	SCOPED_BUF struct buf strings = { 0 };
	if (!dwarf_package_has(package, id))
		return false;
	struct section info = part_of(package, id, KIND_INFO, ".debug_info.dwo");
	struct section old = part_of(package, id, KIND_STR_OFFSETS, ".debug_str_offsets.dwo");
	if (!strings_gather(package, info.bytes, old.bytes, &offsets, &strings))
		return false;
	const struct section sections[] = {
		info,
		part_of(package, id, KIND_ABBREV, ".debug_abbrev.dwo"),
		part_of(package, id, KIND_LINE, ".debug_line.dwo"),
		part_of(package, id, KIND_RNGLISTS, ".debug_rnglists.dwo"),
		{ old.name, cursor_over(offsets.at, offsets.len) },
		{ ".debug_str.dwo", cursor_over(strings.at, strings.len) },
	};
	Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
	bool is_written =
		elf && sections_write(elf, &package->file.header, sections, ARRAY_LEN(sections));
	elf_end(elf);
	return is_written;
}
