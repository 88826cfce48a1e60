// Folders, mapped files, and files that appear whole or not at all.
#pragma once

#include "sonde/cursor.h"
#include "sonde/err.h"
#include "sonde/io.h"

// Results and the cache hold private binaries, arguments and kernel addresses.
#define FS_PRIVATE_DIR 0700
#define FS_PRIVATE_FILE 0600

// Makes a folder and its parents; errno says why not.
bool fs_make_dirs(const char *path, mode_t mode);

// The same for a private folder. Its parents get the usual mode, and one that exists keeps its own.
bool fs_make_private_dir(const char *path);

// For one that may have been there before. A folder for everyone, like /tmp, is left as it is.
void fs_restrict_dir(const char *path);

// Waits until a file, or a folder's entries, would survive a loss of power. Gives 0 or the reason.
int fs_sync(const char *path);

// A whole regular file, read-only. All zeros is empty.
struct mapped_file {
	const uint8_t *bytes;
	size_t len;
};

MUST_USE struct err *fs_map(struct mapped_file *file, const char *path);
void fs_unmap(struct mapped_file *file);

// Takes a stretch that has been read out of this process's memory. It can still be read again.
void fs_forget(const struct mapped_file *file, const uint8_t *from, const uint8_t *to);

// A file under a temporary name, which is removed unless it is published.
struct draft {
	int fd;
	char *path;
};

#define DRAFT_INIT \
	{ \
		.fd = -1 \
	}

// The file is private. The second is for one that the user may share; the umask applies to `mode`.
MUST_USE struct err *draft_open(struct draft *draft, const char *dir);
MUST_USE struct err *draft_open_with_mode(struct draft *draft, const char *dir, mode_t mode);

MUST_USE struct err *draft_write(struct draft *draft, const void *bytes, size_t len);
MUST_USE struct err *draft_copy(struct draft *draft, int from_fd);
MUST_USE struct err *draft_publish(struct draft *draft, const char *path);
void draft_deinit(struct draft *draft);

// Those that a killed process left in a folder.
void drafts_remove(const char *dir);

// Writes a private file through a draft.
MUST_USE struct err *fs_replace(const char *path, const void *bytes, size_t len);
