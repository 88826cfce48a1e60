// A file that the agent knows of, and may have open.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/clock.h"
#include "sonde/digest.h"
#include "sonde/map.h"

#define FILE_KIND(kind) PB__FILE_KIND__FILE_##kind

struct held_file {
	uint32_t id;
	Pb__FileKind kind;
	char *path;
	uint32_t pid; // that was first seen to use it
	int fd;	      // -1 once it is let go, past the descriptor budget, or with a problem
	bool is_copy; // `fd` is a scratch file, and keeps nothing of the program's busy
	uint64_t inode, generation, size, mtime_ns, ctime_ns;
	uint64_t volume; // its device, if that is not the one in its mappings; else 0
	bool is_code;	 // false for a mapped file that is no ELF image
	bool has_stamp;
	bool announced; // samples touch it
	bool found;	// by its name, and not in a mapping
	bool released;	// the host has it
	struct digest stamp;
	uint8_t build_id[64];
	size_t build_id_bytes;
	const char *problem;

	// For file_holds.c.
	struct map mappers; // the address at which each process maps it
	uint64_t mapped_bytes, unmapped_ns;
	bool is_active, has_spool_share;
	bool is_fleeting; // on a mount that is younger than the launch
};

// A descriptor on the file itself keeps its mount busy, and its space taken after it is deleted.
static inline bool file_is_pinned(const struct held_file *file)
{
	return file->fd >= 0 && !file->is_copy;
}

// 0 if no process is known to map it.
static inline uint32_t file_any_mapper(const struct held_file *file)
{
	MAP_EACH(slot, &file->mappers)
		return (uint32_t)slot->key_a;
	return 0;
}

// JIT files grow, and are read only up to the size that was announced.
static inline bool file_has_changed(const struct held_file *file, int fd)
{
	struct stat status;
	return file->kind == FILE_KIND(ELF) &&
	       (fstat(fd, &status) != 0 || (uint64_t)status.st_size != file->size ||
		timespec_ns(status.st_mtim) != file->mtime_ns);
}
