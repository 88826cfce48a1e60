// Makes the record of a file, before it is in the table. These read files, and take no lock.
#pragma once

#include <sys/stat.h>

#include "target-agent/files.h"

struct held_file *file_draft_create(Pb__FileKind kind, uint32_t pid, const char *path);
void file_draft_destroy(struct held_file *file);

// Equal keys mean the same file with the same contents, or the same part of one.
struct file_key file_content_key(const struct stat *status, uint64_t part);

// Takes over `fd`, and reads the head of the image that begins at the draft's `base`.
void file_draft_read(struct held_file *file, const struct files *files, int fd,
		     const struct stat *status);

// Takes over `fd`, for a file that the host may read, and gives the new id.
uint32_t files_adopt(struct files *files, uint32_t pid, const char *path, int fd);

// Tells the host, once, that samples touch the kernel.
void files_announce_kernel(struct files *files);

bool file_has_build_id(int fd, ProtobufCBinaryData build_id);

// Reads up to `len` bytes into an empty buffer.
struct cursor file_part_read(int fd, uint64_t offset, size_t len, struct buf *into);
