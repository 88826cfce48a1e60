// The streams of a result, and how many writers share one without locks.
#include <dirent.h>

#include "host/base/fs.h"
#include "host/result/folder.h"
#include "sonde/digest.h"

// How many of the newest numbered folders may be those of jobs that are still starting.
#define RECENT_FOLDERS 64

void result_open_stream(struct result *stream, const struct result *whole, uint32_t number)
{
	*stream = (struct result){ .meta = json_deep_copy(whole->meta),
				   .alone = true,
				   .made_dir = whole->made_dir };
	result_paths_set(stream, whole->dir, number);
}

static struct err *stream_claim(const struct result *stream)
{
	if (stream->stream >= STREAMS_MAX)
		return err_new(
			ERR_FAILED,
			"a result holds streams 0 to %d, and this is %u; profile fewer ranks "
			"with -ranks",
			STREAMS_MAX - 1, stream->stream);
	if (mkdir(stream->data_dir, FS_PRIVATE_DIR) == 0)
		return NULL;
	return errno == EEXIST ? result_occupied(stream->dir)
			       : err_os(errno, "make %s", stream->data_dir);
}

struct err *result_claim_stream(struct result *stream, const struct result *whole, uint32_t number)
{
	result_open_stream(stream, whole, number);
	struct err *err = whole->created && !number ? NULL : stream_claim(stream);
	if (err)
		result_close(stream);
	return err;
}

static int number_compare(const void *a, const void *b)
{
	return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

void result_streams(const struct result *result, struct u32_vec *numbers)
{
	DIR *dir = opendir(result->dir);
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!str_starts(entry->d_name, "data."))
			continue;
		const char *digits = entry->d_name + strlen("data.");
		size_t count = strspn(digits, "0123456789");
		unsigned long number = strtoul(digits, NULL, 10);
		if (count && !digits[count] && (*digits != '0' || count == 1) &&
		    number < STREAMS_MAX && entry->d_type != DT_REG)
			VEC_PUSH(numbers, (uint32_t)number);
	}
	if (dir)
		closedir(dir);
	VEC_SORT(numbers, number_compare);
}

static bool is_of_job(const char *dir, const json_t *meta)
{
	SCOPED_FREE char *path = str_format("%s/" META_NAME, dir);
	SCOPED_JSON json_t *found = NULL;
	err_destroy(json_read_object(path, &found));
	const char *job = json_get_text(found, "job");
	return *job && str_eq(job, json_get_text(meta, "job"));
}

// The first to publish wins, since a link replaces nothing. On a file system without links the
// last one does, and each stream's origin still tells the jobs apart.
static struct err *meta_publish(const char *dir, json_t *given)
{
	bool own_folder = access(dir, F_OK) != 0;
	if (!fs_make_private_dir(dir))
		return err_os(errno, "make the result folder %s", dir);
	fs_restrict_dir(dir);
	SCOPED_JSON json_t *meta = result_meta_make(given, own_folder);
	SCOPED_FREE char *path = str_format("%s/" META_NAME, dir);
	SCOPED(draft_deinit) struct draft draft = DRAFT_INIT;
	TRY(draft_open(&draft, dir));
	TRY(json_write(draft.path, meta));
	if (link(draft.path, path) == 0 || errno == EEXIST || access(path, F_OK) == 0)
		return NULL;
	return rename(draft.path, path) == 0 ? NULL : err_os(errno, "write %s", path);
}

// One rank's search for its job's folder.
struct joining {
	const char *pattern, *suffix;
	json_t *meta;
	struct str_vec ballots; // that it has taken part in
};

static void joining_deinit(struct joining *joining)
{
	for (size_t i = 0; i < joining->ballots.len; i++)
		unlink(joining->ballots.at[i]);
	str_vec_deinit(&joining->ballots);
}

// Whether one of the newest folders is this job's; if none is, *number is the next that is free.
static bool number_find(const struct joining *joining, unsigned *number)
{
	bool numbered;
	unsigned next = pattern_next(joining->pattern, &numbered);
	for (unsigned back = 1; back <= MIN(next, RECENT_FOLDERS); back++) {
		SCOPED_FREE char *dir =
			pattern_name(joining->pattern, joining->suffix, next - back);
		if (is_of_job(dir, joining->meta)) {
			*number = next - back;
			return true;
		}
	}
	// A peer may only just have made the last one.
	SCOPED_FREE char *last =
		next ? pattern_name(joining->pattern, joining->suffix, next - 1) : NULL;
	bool is_ours = last && access(last, W_OK | X_OK) == 0 &&
		       (!folder_is_taken(last) || is_of_job(last, joining->meta));
	*number = next - is_ours;
	return false;
}

// Ranks that look at different moments find different numbers free. So the first leaves its choice
// in a symbolic link beside the folders, and the others take that. Without such links, each keeps
// its own.
static unsigned ballot_cast(struct joining *joining, unsigned number)
{
	SCOPED_FREE char *dir = pattern_name(joining->pattern, joining->suffix, number);
	while (str_ends(dir, "/"))
		dir[strlen(dir) - 1] = 0;
	SCOPED_FREE char *parent = path_dir(dir);
	SCOPED_FREE char *key = str_format("%s %s %zu", json_get_text(joining->meta, "job"),
					   joining->suffix, joining->ballots.len);
	struct digest digest = digest_of(key, strlen(key));
	char *path = str_format("%s/.sonde-job-%s", parent, digest_text(&digest).text);
	VEC_PUSH(&joining->ballots, path);
	SCOPED_FREE char *mine = str_format("%u", number);
	char first[16] = "";
	if (!fs_make_dirs(parent, 0777) || symlink(mine, path) == 0 ||
	    readlink(path, first, sizeof(first) - 1) <= 0)
		return number;
	return (unsigned)strtoul(first, NULL, 10);
}

static unsigned number_choose(struct joining *joining)
{
	unsigned number;
	if (number_find(joining, &number))
		return number;
	unsigned agreed = ballot_cast(joining, number);
	// A peer removes the ballots once the job has its folder, so this may have been a new one.
	return number_find(joining, &number) ? number : agreed;
}

static struct err *folder_join(struct result *result, const char *pattern, const char *suffix,
			       json_t *meta)
{
	SCOPED(joining_deinit) struct joining joining = { pattern, suffix, meta };
	bool numbered;
	pattern_next(pattern, &numbered);
	for (int tries = 0;; tries++) {
		SCOPED_FREE char *dir =
			pattern_name(pattern, suffix, numbered ? number_choose(&joining) : 0);
		// A job's streams come after its description, so an earlier one is not this job's.
		if (!folder_is_taken(dir))
			TRY(meta_publish(dir, meta));
		if (is_of_job(dir, meta))
			return result_open(result, dir);
		if (!numbered || tries == CLAIM_TRIES)
			return result_occupied(dir);
	}
}

struct err *result_join(struct result *result, const char *pattern, const char *suffix,
			json_t *meta, uint32_t number)
{
	SCOPED(result_close) struct result whole = { 0 };
	TRY(folder_join(&whole, pattern, suffix, meta));
	if (!fs_make_private_dir(whole.binaries_dir))
		return err_os(errno, "make %s", whole.binaries_dir);
	TRY(result_claim_stream(result, &whole, number));
	// Ranks may run different programs.
	json_object_update(result->meta, meta);
	return NULL;
}

struct err *result_open_all(struct result *result, const struct str_vec *dirs)
{
	TRY(result_open(result, dirs->len ? dirs->at[0] : NULL));
	for (size_t i = 1; i < dirs->len; i++) {
		SCOPED(result_close) struct result more = { 0 };
		TRY(result_open(&more, dirs->at[i]));
		if (!result_same_job(result, &more))
			return err_new(
				ERR_FAILED,
				"%s and %s are not parts of one job, so they cannot be merged; "
				"give one -r, or compare the two with 'sonde diff'",
				result->dir, more.dir);
		str_vec_add(&result->more_dirs, more.dir);
	}
	return NULL;
}
