// Decides for how long a file stays open. While a process maps it, that costs the program nothing.
// Once none does, it is closed; if the host still needs it, it is first copied to the spool. A
// job may take down a mount of its own right after a process's exit, so files there are copied at
// once.
#pragma once

#include <pthread.h>

#include "sonde/vec.h"
#include "target-agent/held_file.h"
#include "target-agent/perf_record.h"

// An encoder's progress: a file may be closed only when no sample is left that could touch it.
struct file_reader {
	uint64_t drained_ns;
	int wake_fd;
};

struct file_holds {
	pthread_mutex_t *lock;		// of the files, which covers all of this but the copying
	int wake_fd;			// of the thread that calls file_holds_tend(); borrowed
	const char *spool_dir;		// borrowed; may be NULL
	VEC(struct held_file *) active; // those that are mapped or pinned
	VEC(struct file_reader) readers;
	struct map first_mounts; // by id; empty where no file is fleeting
	struct map headless;	 // processes whose main thread has exited
	VEC(int) closing;	 // once the lock is given up
	size_t descriptors;
	bool has_unmapped, sampling_over;
	size_t next_checked;
	uint64_t checked_ns, spooled_bytes;
	struct held_file *copying;
	int copy_fd;
	uint64_t copied_bytes;
};

void file_holds_deinit(struct file_holds *holds);

// Call it before a launch.
void file_holds_note_mounts(struct file_holds *holds);

// These two are for a file that is about to be kept; call them without the lock.
bool file_holds_is_fleeting(const struct file_holds *holds, int fd, uint64_t size);
bool file_holds_has_room(struct file_holds *holds, int copy_fd, uint64_t size);

// Call these four with the lock. The first two take over `fd`, which for the second is a scratch
// file.
void file_holds_keep(struct file_holds *holds, struct held_file *file, int fd);
void file_holds_keep_copy(struct file_holds *holds, struct held_file *file, int fd);
void file_holds_close(struct file_holds *holds, struct held_file *file);
void file_holds_map(struct file_holds *holds, struct held_file *file, uint32_t pid,
		    const struct mapping *mapping);

// Learns of a fork, an exec or an exit. It and the rest take the lock themselves.
void file_holds_follow(struct file_holds *holds, const struct perf_task_record *record);

// Gives a descriptor that becomes readable when the new reader is waited for.
int file_holds_add_reader(struct file_holds *holds);

// That reader has announced the files of all samples from before this time.
void file_holds_drained(struct file_holds *holds, uint32_t reader, uint64_t time_ns);

// The readers are gone, so a file that is not announced never will be. Call it with the lock.
void file_holds_end_sampling(struct file_holds *holds);

enum file_demand {
	FILES_UNWANTED, // no controller listens
	FILES_WANTED,
	FILES_AWAITED, // the program is over and a controller fetches them, so none is copied
};

// Lets go of what it can, a bounded step at a time. True if there is more to do at once.
bool file_holds_tend(struct file_holds *holds, enum file_demand demand);
