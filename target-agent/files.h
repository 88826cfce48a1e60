// The files that sampled processes map. Each is opened at first sight and held, so that it can be
// fetched after it was deleted or replaced. Any thread may call these.
#pragma once

#include "sonde/digest.h"
#include "target-agent/outbox.h"
#include "target-agent/perf_record.h"

#define FILE_KIND(kind) PB__FILE_KIND__FILE_##kind

struct held_file {
	uint32_t id;
	Pb__FileKind kind;
	char *path;
	uint32_t pid; // that was first seen to use it
	int fd;	      // -1 past the descriptor budget, or with a problem
	uint64_t inode, size, mtime_ns;
	uint64_t volume; // its device, if that is not the one in its mappings; else 0
	bool is_code;	 // false for a mapped file that is no ELF image
	bool has_stamp, announced;
	struct digest stamp;
	uint8_t build_id[64];
	size_t build_id_bytes;
	const char *problem;
};

struct files {
	pthread_mutex_t lock;
	struct outbox *outbox;
	VEC(struct held_file *) all; // by id - 1
	struct map by_identity;	     // the newest for a device or a volume, and an inode
	size_t held, budget;
	struct buf boot_id;
	uint32_t kallsyms_id;
};

void files_init(struct files *files, struct outbox *outbox, size_t descriptor_budget);
void files_deinit(struct files *files);

// What an executable mapping holds: a file, or anonymous code.
struct code_range files_resolve(struct files *files, uint32_t pid, const struct mapping *mapping);

// Takes over `fd`. Gives the new id, or 0 if there are too many files.
uint32_t files_adopt(struct files *files, Pb__FileKind kind, uint32_t pid, const char *path,
		     int fd);

// Tells the host, once, that samples touch a file, or the kernel.
void files_announce(struct files *files, uint32_t id);
void files_announce_kernel(struct files *files);

// Fills in a message, which borrows from the table. False if there is no such file.
bool files_describe(struct files *files, uint32_t id, Pb__File *out);

// A new descriptor for the file as it was first seen; or -1, and the reason.
int files_open(struct files *files, uint32_t id, const char **problem);
