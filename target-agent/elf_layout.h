// The little that the agent must know of ELF images, and of zip archives that hold them.
#pragma once

#include "sonde/cursor.h"

#define ELF_HEAD_BYTES 4096 // reaches the program headers and the build id
#define ELF_SEGMENTS_MAX 16

struct elf_segment {
	uint64_t offset, address, bytes;
	bool is_code;
};

struct elf_layout {
	struct elf_segment segments[ELF_SEGMENTS_MAX];
	size_t count;
	uint64_t loaded_end; // in the file, of all segments
	uint64_t end;	     // of the section headers too
	struct cursor build_id;
};

// From the start of an image in this machine's byte order. False if it is no ELF image.
bool elf_layout_parse(struct cursor head, struct elf_layout *layout);

// The first GNU build id among notes; it is empty if there is none.
struct cursor elf_build_id_find(struct cursor notes);

// The name of the zip member whose data follows these bytes; it is empty if there is none.
struct cursor zip_member_name(struct cursor before);
