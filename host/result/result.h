// A result folder. docs/format.md describes what it holds.
#pragma once

#include "host/base/json.h"
#include "sonde/vec.h"

#define RESULT_FORMAT 1
#define RESULT_DEFAULT_PATTERN "r@@@{at}"
#define RESULT_MERGED_NAME "merged-profile"
#define STREAMS_MAX 1000000 // and their numbers are below this

// All zeros is closed. The paths are those of one stream, data.0 unless another was asked for.
struct result {
	char *dir;
	json_t *meta;
	uint32_t stream;
	bool alone; // it stands for that stream, and not for the whole result
	char *data_dir, *origin_path;
	char *stream_path, *receipt_path, *profile_path, *binaries_dir;
	char *ticket_path, *reserve_path; // these exist only while the collection runs
	bool made_dir, created;
	struct str_vec more_dirs; // other folders with streams of the same job
};

// Fails where result_create() would, without making anything.
MUST_USE struct err *result_check_free(const char *pattern, const char *suffix);

// In `pattern`, a run of '@' becomes the next free number, and "{at}" the suffix. The result keeps
// a reference to `meta`, and adds the format to it.
MUST_USE struct err *result_create(struct result *result, const char *pattern, const char *suffix,
				   json_t *meta);

// With a NULL `dir`, opens the newest result in the current folder.
MUST_USE struct err *result_open(struct result *result, const char *dir);

// The folders of one job as one result; with none, as result_open() without a `dir`.
MUST_USE struct err *result_open_all(struct result *result, const struct str_vec *dirs);

// For one of many processes that write at once: finds or makes the result of the job that `meta`
// names in "job", and claims a stream alone. All that give one job and pattern get one folder.
// Where another job's result is, it fails with ERR_UNSUPPORTED. "streams" in `meta` may list the
// numbers that are expected in all the job's folders, as "0,8-15".
MUST_USE struct err *result_join(struct result *result, const char *pattern, const char *suffix,
				 json_t *meta, uint32_t number);

// One stream of `whole`, alone, to be closed by itself. To claim is to make its folder, and fails
// if that exists; but whoever created `whole` may claim stream 0.
MUST_USE struct err *result_claim_stream(struct result *stream, const struct result *whole,
					 uint32_t number);
void result_open_stream(struct result *stream, const struct result *whole, uint32_t number);

// The numbers of the streams in its folder, in order.
void result_streams(const struct result *result, struct u32_vec *numbers);

// Whether both hold streams of one job or fleet, which are merged and not compared.
bool result_same_job(const struct result *a, const struct result *b);

// Where a stored binary is, in whichever of its folders has it.
char *result_binary_path(const struct result *result, const char *stored);

// Whether its stream's collection may still run somewhere.
bool result_is_live(const struct result *result);

// Removes sonde's own files from the folder, and the folder if sonde made it and it is then empty.
// For a stream alone, only that stream's, unless it was the last.
void result_discard(struct result *result);

void result_close(struct result *result);
