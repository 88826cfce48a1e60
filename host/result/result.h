// A result folder. docs/format.md describes what it holds.
#pragma once

#include "host/base/json.h"

#define RESULT_FORMAT 1
#define RESULT_DEFAULT_PATTERN "r@@@{at}"

// All zeros is closed.
struct result {
	char *dir;
	json_t *meta;
	char *stream_path, *receipt_path, *profile_path, *binaries_dir;
	char *ticket_path, *reserve_path; // these exist only while the collection runs
	bool made_dir;
};

// Fails where result_create() would, without making anything.
MUST_USE struct err *result_check_free(const char *pattern, const char *suffix);

// In `pattern`, a run of '@' becomes the next free number, and "{at}" the suffix. The result keeps
// a reference to `meta`, and adds the format to it.
MUST_USE struct err *result_create(struct result *result, const char *pattern, const char *suffix,
				   json_t *meta);

// With a NULL `dir`, opens the newest result in the current folder.
MUST_USE struct err *result_open(struct result *result, const char *dir);

// Whether its collection may still run somewhere.
bool result_is_live(const struct result *result);

// Removes sonde's own files from the folder, and the folder if sonde made it and it is then empty.
void result_discard(struct result *result);

void result_close(struct result *result);
