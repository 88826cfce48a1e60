// An ELF file that may be truncated, corrupt or hostile. One thread uses it at a time.
#pragma once

#include <gelf.h>

#include "host/arch/arch.h"
#include "host/base/fs.h"
#include "sonde/buf.h"
#include "sonde/err.h"

#define BUILD_ID_MAX_BYTES 64

// All zeros is closed.
struct elf_file {
	Elf *elf;
	int fd; // -1 unless it may be split: libdw finds the .dwo files' folder by it
	GElf_Ehdr header;
	const struct arch *arch; // NULL if unknown
	struct cursor image;	 // the whole file
	VEC(GElf_Phdr) loads;
	char *build_id; // in hex; may be NULL
	bool truncated;
	uint64_t expansion_left;	// bytes that its sections may yet be decompressed to
	VEC(void *) owned;		// memory that libelf points into
	VEC(struct mapped_file) mapped; // the same
};

MUST_USE struct err *elf_file_open(struct elf_file *file, const char *path);

// Takes over the buffer.
MUST_USE struct err *elf_file_adopt(struct elf_file *file, struct buf *bytes);
void elf_file_close(struct elf_file *file);

// For an open file, which stays usable. A profile can have more binaries than `ulimit -n` allows.
void elf_file_release_fd(struct elf_file *file);

static inline bool elf_file_is_big_endian(const struct elf_file *file)
{
	return file->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

// NULL if there is none; `header` may be NULL.
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
bool elf_file_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *header);

// A section's bytes as they are in the file; empty if it is absent.
struct cursor elf_file_section_bytes(const struct elf_file *file, const char *name);

// The bytes from a link-time address to the end of their segment; empty if there are none.
struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address);

// The link-time address of the code at a file offset.
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

// For code that has no symbol to say so.
bool elf_file_looks_like_thumb(const struct elf_file *file, uint64_t address);

bool elf_file_has_dwarf(const struct elf_file *file);

// False if none of its debug information can be in .dwo files.
bool elf_file_may_be_split(const struct elf_file *file);

// Whether it is a .dwp file.
bool elf_file_is_package(const struct elf_file *file);

// The value of an entry of the dynamic table, or 0.
uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag);

// Decompresses the debug sections in memory. libdw 0.188 silently skips zstd, and takes three times
// as long for zlib. `expansions_dir` may be NULL; see expansions.h. False if a section is damaged
// or too large; it is then left out.
bool elf_file_expand(struct elf_file *file, const char *expansions_dir);
