// Ways to get at the file behind a mapping. Each gives a descriptor, or -1.
#pragma once

#include <sys/stat.h>

#include "target-agent/perf_record.h"

#define DELETED_SUFFIX " (deleted)"

// The very file that is mapped, even if its name now belongs to another, or to none.
int file_open_mapped(uint32_t pid, const struct mapping *mapping);

// Failing that, the read-only parts of the file as they are in the process's memory.
int file_open_memory_image(uint32_t pid, const struct mapping *mapping);

// For root: gets the file's status with the ids of the process, and copies the file to `copy_fd`
// unless that is -1.
bool file_copy_as_user(uint32_t pid, const struct mapping *mapping, struct stat *status,
		       int copy_fd);

int file_open_vdso(uint32_t pid, const struct mapping *mapping);

// The kernel's function symbols, in the format of /proc/kallsyms.
int file_open_kallsyms(void);

// A regular file as the process sees it, or else as the agent does. If `inode` is not 0, the file
// must have it.
int file_open_path(uint32_t pid, const char *path, uint64_t inode);

// These give no descriptor. The first is false if the path no longer leads to the mapped file.
bool file_status(uint32_t pid, const struct mapping *mapping, struct stat *status);

// Whether the process still has this file mapped. If so, `mapping` gets a place where.
bool file_is_mapped(uint32_t pid, struct mapping *mapping);
