#include "target-agent/elf_layout.h"

#include <elf.h>

#define ZIP_HEADER_BYTES 30
#define ZIP_LENGTHS_OFFSET 26

struct cursor elf_build_id_find(struct cursor notes)
{
	for (; notes.left > sizeof(Elf32_Nhdr); cursor_take(&notes, 4)) {
		struct cursor in = notes;
		Elf32_Nhdr note;
		char owner[4];
		cursor_copy(&in, &note, sizeof(note));
		cursor_copy(&in, owner, sizeof(owner));
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(owner) &&
		    memcmp(owner, "GNU", sizeof(owner)) == 0 && note.n_descsz <= MIN(in.left, 64))
			return cursor_take(&in, note.n_descsz);
	}
	return (struct cursor){ 0 };
}

static uint64_t word_take(struct cursor *in, bool is_wide)
{
	return is_wide ? cursor_u64(in) : cursor_u32(in);
}

static void segment_add(struct elf_layout *layout, struct cursor in, bool is_wide)
{
	struct elf_segment segment;
	uint32_t type = cursor_u32(&in);
	uint32_t flags = is_wide ? cursor_u32(&in) : 0;
	segment.offset = word_take(&in, is_wide);
	segment.address = word_take(&in, is_wide);
	word_take(&in, is_wide);
	segment.bytes = word_take(&in, is_wide);
	word_take(&in, is_wide);
	segment.is_code = (is_wide ? flags : cursor_u32(&in)) & PF_X;
	if (type != PT_LOAD || in.failed)
		return;
	layout->loaded_end = MAX(layout->loaded_end, segment.offset + segment.bytes);
	if (layout->count < ELF_SEGMENTS_MAX)
		layout->segments[layout->count++] = segment;
}

bool elf_layout_parse(struct cursor head, struct elf_layout *layout)
{
	*layout = (struct elf_layout){ .build_id = elf_build_id_find(head) };
	if (head.left < SELFMAG || memcmp(head.at, ELFMAG, SELFMAG) != 0)
		return false;
	bool is_wide = head.left > EI_CLASS && head.at[EI_CLASS] == ELFCLASS64;
	struct cursor in = head;
	uint16_t sizes[5]; // of the header; then the size and number of segments, and of sections
	cursor_take(&in, offsetof(Elf32_Ehdr, e_entry));
	word_take(&in, is_wide);
	cursor_take(&head, word_take(&in, is_wide));
	uint64_t sections = word_take(&in, is_wide);
	cursor_u32(&in);
	cursor_copy(&in, sizes, sizeof(sizes));
	for (unsigned i = 0; i < sizes[2] && !head.failed; i++)
		segment_add(layout, cursor_take(&head, sizes[1]), is_wide);
	if (head.failed || !layout->count) // its headers lie elsewhere
		layout->loaded_end = UINT64_MAX;
	layout->end = MAX(layout->loaded_end, sections + (uint64_t)sizes[3] * sizes[4]);
	return true;
}

struct cursor zip_member_name(struct cursor before)
{
	for (size_t len = ZIP_HEADER_BYTES; len <= before.left; len++) {
		struct cursor in = cursor_over(before.at + before.left - len, len);
		bool is_header = memcmp(cursor_take(&in, ZIP_LENGTHS_OFFSET).at, "PK\3\4", 4) == 0;
		uint64_t name_bytes = cursor_uint(&in, 2, false);
		uint64_t extra_bytes = cursor_uint(&in, 2, false);
		if (is_header && name_bytes + extra_bytes == in.left)
			return cursor_take(&in, name_bytes);
	}
	return (struct cursor){ 0 };
}
