// The host's cache of binaries, named by their contents. Files appear in it by rename, so any
// number of processes may share it.
#pragma once

#include "host/base/fs.h"
#include "sonde/digest.h"

struct cache {
	char *binaries_dir;
	int lock_fd;	  // shared, to keep cache_trim() away
	char *stamps_dir; // NULL if there is no cache, and files go straight to the result
};

// False if the cache cannot be written; `fallback_dir` then takes its place.
bool cache_init(struct cache *cache, const char *fallback_dir);
void cache_init_none(struct cache *cache, const char *dir);
void cache_deinit(struct cache *cache); // also of one that is all zero

char *cache_path(const struct cache *cache, const struct digest *digest);

// Whether the entry is there, and still has that digest.
bool cache_has(const struct cache *cache, const struct digest *digest);

// Remembers, and recalls, what a target's file with some stamp turned out to hold.
void cache_note_stamp(const struct cache *cache, const struct digest *stamp,
		      const struct digest *digest);
bool cache_recall_stamp(const struct cache *cache, const struct digest *stamp,
			struct digest *digest);

// Makes a draft in `binaries_dir` an entry, and says which.
MUST_USE struct err *cache_publish(const struct cache *cache, struct draft *draft,
				   struct digest *digest);

// The same for a copy of one of the host's own files.
MUST_USE struct err *cache_import(const struct cache *cache, const char *path,
				  struct digest *digest);

// Gives an entry a name in a result: a hard link where that works, else a copy.
MUST_USE struct err *cache_export(const struct cache *cache, const struct digest *digest,
				  const char *dir, const char *name);

struct cache_trim {
	uint64_t removed, removed_bytes, kept;
};

// Removes the entries that no result has a link to, which are all that would free any space.
MUST_USE struct err *cache_trim(struct cache_trim *tally);

// Whether a regular file has that digest.
bool file_has_digest(const char *path, const struct digest *digest);
