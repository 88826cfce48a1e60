// What the files of a program and of its OpenCL loader say about loading a library into it.
#pragma once

#include "sonde/buf.h"
#include "sonde/cursor.h"

enum linkage {
	LINKAGE_UNKNOWN, // a script, or a file that cannot be read
	LINKAGE_DYNAMIC,
	LINKAGE_STATIC,
	LINKAGE_FOREIGN, // 32-bit
};

// Appends the folders that the file itself names for its libraries, which lies in `origin`.
enum linkage linkage_read(int fd, const char *origin, struct str_vec *folders);

// Whether the file is a loader of this architecture that knows nothing of layers.
bool loader_is_old(int fd);

// Whether the first loader in these folders, or else in the system's, is such a one.
bool loader_found_is_old(const struct str_vec *folders);
