// The files that sampled processes map. Each is opened at first sight, so that it can be fetched
// after it was deleted or replaced; file_holds.h says until when. Any thread may call these.
#pragma once

#include "target-agent/file_holds.h"
#include "target-agent/outbox.h"

struct files {
	pthread_mutex_t lock;
	struct outbox *outbox;
	VEC(struct held_file *) all; // by id - 1
	struct map by_identity;	     // the newest for a device or a volume, and an inode
	struct file_holds holds;
	size_t budget;
	struct buf boot_id;
	uint32_t kallsyms_id;
};

void files_init(struct files *files, struct outbox *outbox, size_t descriptor_budget);
void files_deinit(struct files *files);

// What an executable mapping holds: a file, or anonymous code. It is sought through the thread.
struct code_range files_resolve(struct files *files, uint32_t pid, uint32_t tid,
				const struct mapping *mapping);

// Takes over `fd`, for a file that the host may read. Gives the new id, or 0 if there are too many.
uint32_t files_adopt(struct files *files, Pb__FileKind kind, uint32_t pid, const char *path,
		     int fd);

// The host has it. Call it from the thread that tends the holds.
void files_release(struct files *files, uint32_t id);

// Tells the host, once, that samples touch a file, or the kernel.
void files_announce(struct files *files, uint32_t id);
void files_announce_kernel(struct files *files);

// Fills in a message, which borrows from the table. False if there is no such file.
bool files_describe(struct files *files, uint32_t id, Pb__File *out);

// Whether the host was told of it.
bool files_is_offered(struct files *files, uint32_t id);

// A new descriptor for the file as it was first seen; or -1, and the reason.
int files_open(struct files *files, uint32_t id, const char **problem);

bool file_has_build_id(int fd, ProtobufCBinaryData build_id);
