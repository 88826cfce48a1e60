// The table of the files that sampled processes map. Each is opened at first sight, so that it can
// be fetched after it was deleted or replaced; file_holds.h says until when. A file that nothing
// refers to any more is forgotten, and its id is never used again.
//
// Any thread may call these. None opens, reads or closes a file while it has the lock.
#pragma once

#include "proto/code_map.h"
#include "target-agent/file_holds.h"
#include "target-agent/outbox.h"

#define FILE_WAS_CHANGED "it was changed after the program mapped it"

struct files {
	pthread_mutex_t lock;
	struct outbox *outbox;
	struct map by_id;
	struct map by_content, by_inode; // the newest for a key
	uint32_t last_id;
	uint32_t has_kernel;	   // is changed atomically
	size_t announced, awaited; // the second are stand-ins that are touched and still pending
	struct file_holds holds;
	size_t budget; // of descriptors
	struct buf boot_id;
	uint32_t epoch;	    // is read atomically
	size_t unmarked;    // readers that have yet to mark their files in this epoch
	size_t sweep_count; // of files, at which the next epoch begins
	bool has_intruder; // a thread that is stuck in a file system, and may come back at any time
};

void files_init(struct files *files, struct outbox *outbox, size_t descriptor_budget);
void files_deinit(struct files *files);

// What a caller may know of a file in the table.
struct file_view {
	uint32_t id; // 0 if there is none
	const char *path;
	uint64_t base, image_end, generation;
	bool is_archive, is_mapped, wants_descriptor;
};

// A mapping of a file, or of none where `mapping` is NULL.
struct file_use {
	uint32_t pid;
	const struct mapping *mapping;
};

// Finds a file by one of its keys, and notes the use. It takes `*fd` if it has a need for that;
// `fd` may be NULL.
struct file_view files_claim(struct files *files, const struct map *index, struct file_key key,
			     struct file_use use, int *fd);

// Takes over a new file, unless another thread was quicker with one of the same contents.
struct file_view files_insert(struct files *files, struct held_file *draft, struct file_use use);

// An id for a mapping that cannot be waited for. The second call says what it has turned out to be.
struct file_view files_add_stand_in(struct files *files, const char *path, uint32_t space);
void files_settle_stand_in(struct files *files, uint32_t id, uint32_t file, uint64_t shift);

// Turns a stand-in's range into that of its file, with no id if there is none. False while it is
// pending.
bool files_look_through(struct files *files, struct code_range *range);

// Whether samples touch a stand-in that is pending.
bool files_are_awaited(struct files *files);

// The host has it. Call it from the thread that tends the holds.
void files_release(struct files *files, uint32_t id);

// Tells the host, once, that samples touch a file. For a stand-in it gives the space, else 0.
uint32_t files_announce(struct files *files, uint32_t id);

// Fills in a message, which borrows from the table until the next files_tend(). False if there is
// no such file.
bool files_describe(struct files *files, uint32_t id, Pb__File *out);

// Whether the host was told of it.
bool files_is_offered(struct files *files, uint32_t id);

// A new descriptor for the file as it was first seen, and where its image begins; or -1, and the
// reason.
int files_open(struct files *files, uint32_t id, uint64_t *base, const char **problem);

// When the epoch has changed, each reader of the holds names all the files that it refers to.
void files_mark(struct files *files, const struct u32_vec *ids);

// For the main thread: lets go of files, and forgets some. True if there is more to do at once.
bool files_tend(struct files *files, enum file_demand demand);

// The workers are gone. Stand-ins that are still pending get no names.
void files_end_sampling(struct files *files);
