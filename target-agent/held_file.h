// A file that the agent knows of, and may have open.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/clock.h"
#include "sonde/digest.h"
#include "sonde/map.h"

#define FILE_KIND(kind) PB__FILE_KIND__FILE_##kind

struct file_key {
	uint64_t a, b;
};

struct held_file {
	uint32_t id;
	Pb__FileKind kind;
	char *path;
	char *member_path; // of a library within the archive at `path`, as it is shown; or NULL
	uint32_t pid;	   // that was first seen to use it
	int fd;		   // -1 once it is let go, past the descriptor budget, or with a problem
	bool is_copy;	   // `fd` is a scratch file, and keeps nothing of the program's busy
	bool is_nameless;
	struct file_key content_key; // from its status; all zeros if there was none
	struct file_key inode_key;   // from its mapping
	uint64_t inode, generation, whole_size, mtime_ns;
	uint64_t base, size; // the part that is the image
	uint64_t image_end;  // a mapping from here on is not of that image; 0 if there is none
	bool is_archive;
	bool has_stamp;
	bool announced; // samples touch it
	bool found;	// by its name, and not in a mapping
	bool released;	// the host has it
	struct digest stamp;
	uint8_t build_id[64];
	size_t build_id_bytes;
	const char *problem;
	uint32_t epoch;	  // the last in which it was in use
	uint32_t openers; // threads that use it without the lock

	// For an id that was given out before anyone knew its file; see StandIn in record.proto.
	bool is_stand_in, is_pending;
	Pb__StandIn stands_for;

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

// Files that were found by name may be JIT files that grow; those are read up to their first size.
static inline bool file_has_changed(const struct held_file *file, int fd)
{
	struct stat status;
	return file->image_end && file->kind == FILE_KIND(ELF) &&
	       (fstat(fd, &status) != 0 || (uint64_t)status.st_size != file->whole_size ||
		timespec_ns(status.st_mtim) != file->mtime_ns);
}
