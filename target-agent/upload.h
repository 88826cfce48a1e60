// A program or a library that the host sends, kept in a folder of its own while it may be needed.
#pragma once

#include "proto/control.pb-c.h"
#include "sonde/err.h"

// All zeros is empty.
struct upload {
	char *dir, *path;
	int lock_fd;	     // on `dir`, if that is set: it tells `clean` that the folder is in use
	struct err *failure; // the first; later slices are dropped
};

// `home` is the agent's own folder, in which programs are known to run.
void upload_append(struct upload *upload, const char *home, const Pb__Upload *slice);

// Removes the file and its folder.
void upload_remove(const struct upload *upload);
void upload_deinit(struct upload *upload);
