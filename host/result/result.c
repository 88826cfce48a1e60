#include "host/result/result.h"

#include <dirent.h>

#include "host/base/fs.h"
#include "host/base/version.h"
#include "host/result/folder.h"
#include "sonde/clock.h"
#include "sonde/disk.h"

#define HASH_MIN_DIGITS 16

struct err *result_occupied(const char *dir)
{
	return err_new(ERR_UNSUPPORTED,
		       "a result already exists in %s, and sonde never overwrites one; choose "
		       "another -result-dir, or remove it",
		       dir);
}

struct err *result_check_free(const char *pattern, const char *suffix)
{
	bool numbered;
	SCOPED_FREE char *dir = pattern_expand(pattern, suffix, &numbered);
	if (!numbered && folder_is_taken(dir))
		return result_occupied(dir);
	SCOPED_FREE char *existing = str_dup(dir);
	struct stat status = { .st_mode = S_IFDIR }; // even "." may be closed to this user
	while (stat(existing, &status) != 0 && !str_eq(existing, "."))
		str_replace(&existing, path_dir(existing));
	if (!S_ISDIR(status.st_mode))
		return err_new(ERR_FAILED, "%s is a file, not a folder; choose another -result-dir",
			       existing);
	if (access(existing, W_OK | X_OK) != 0)
		return err_new(ERR_FAILED,
			       "cannot make a result in %s: %s; choose another -result-dir",
			       existing, strerror(errno));
	SCOPED_FD int fd = open(existing, O_PATH | O_CLOEXEC);
	if (!disk_has_room(fd, 0))
		return err_new(ERR_FAILED,
			       "the disk of %s is nearly full, and sonde leaves the last of it to "
			       "others; free some space, or choose another -result-dir",
			       existing);
	return NULL;
}

void result_paths_set(struct result *result, const char *dir, uint32_t stream)
{
	str_replace(&result->dir, str_dup(dir));
	while (strlen(result->dir) > 1 && str_ends(result->dir, "/"))
		result->dir[strlen(result->dir) - 1] = 0;
	result->stream = stream;
	str_replace(&result->data_dir, str_format("%s/data.%u", result->dir, stream));
	str_replace(&result->stream_path, str_format("%s/stream", result->data_dir));
	str_replace(&result->origin_path, str_format("%s/origin.json", result->data_dir));
	str_replace(&result->receipt_path, str_format("%s/receipt.json", result->data_dir));
	str_replace(&result->profile_path, str_format("%s/profile", result->data_dir));
	str_replace(&result->ticket_path, str_format("%s/ticket.json", result->data_dir));
	str_replace(&result->reserve_path, str_format("%s/reserve", result->data_dir));
	str_replace(&result->binaries_dir, str_format("%s/binaries", result->dir));
}

json_t *result_meta_make(json_t *given, bool own_folder)
{
	json_t *meta = json_pack("{s:i, s:s}", "format", RESULT_FORMAT, "sonde", SONDE_VERSION);
	json_object_update(meta, given);
	json_object_set_new(meta, "own_folder", json_boolean(own_folder));
	return meta;
}

// Whoever makes the data folder owns the result.
static struct err *claim(struct result *result, const char *pattern, const char *suffix)
{
	for (int tries = 0;; tries++) {
		bool numbered;
		SCOPED_FREE char *dir = pattern_expand(pattern, suffix, &numbered);
		SCOPED_FREE char *data = str_format("%s/" DATA_NAME, dir);
		result_paths_set(result, dir, 0);
		result->made_dir = access(dir, F_OK) != 0;
		if (fs_make_private_dir(dir) && mkdir(data, FS_PRIVATE_DIR) == 0)
			return NULL;
		if (errno != EEXIST)
			return err_os(errno, "make the result folder %s", dir);
		if (!numbered || tries == CLAIM_TRIES)
			return result_occupied(dir);
	}
}

struct err *result_create(struct result *result, const char *pattern, const char *suffix,
			  json_t *meta)
{
	TRY(result_check_free(pattern, suffix));
	TRY(claim(result, pattern, suffix));
	fs_restrict_dir(result->dir);
	result->created = true;
	result->meta = result_meta_make(meta, result->made_dir);
	SCOPED_FREE char *path = str_format("%s/" META_NAME, result->dir);
	struct err *err = fs_make_private_dir(result->binaries_dir)
				  ? json_write(path, result->meta)
				  : err_os(errno, "make %s", result->binaries_dir);
	if (err)
		result_discard(result);
	return err;
}

static char *newest_here(void)
{
	struct stat status;
	char *newest = path_has(".", META_NAME, &status) ? str_dup(".") : NULL;
	uint64_t newest_ns = newest ? timespec_ns(status.st_mtim) : 0;
	DIR *dir = opendir(".");
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		if (entry->d_name[0] == '.' || !path_has(entry->d_name, META_NAME, &status))
			continue;
		uint64_t made_ns = timespec_ns(status.st_mtim);
		if (!newest || made_ns > newest_ns ||
		    (made_ns == newest_ns && strcmp(entry->d_name, newest) > 0)) {
			str_replace(&newest, str_dup(entry->d_name));
			newest_ns = made_ns;
		}
	}
	if (dir)
		closedir(dir);
	return newest;
}

struct err *result_open(struct result *result, const char *dir)
{
	SCOPED_FREE char *chosen = dir ? str_dup(dir) : newest_here();
	struct stat status;
	if (!chosen)
		return err_new(ERR_FAILED, "there is no result in this folder; name one with -r, "
					   "or make one with 'sonde collect hotspots'");
	if (stat(chosen, &status) == 0 && !S_ISDIR(status.st_mode))
		return err_new(
			ERR_FAILED,
			"%s is a file, and holds no sonde result; give -r a result's folder, or "
			"make one from a perf.data with 'sonde import'",
			chosen);
	SCOPED_FREE char *path = str_format("%s/" META_NAME, chosen);
	if (access(path, R_OK) != 0 && errno == EACCES)
		return err_new(
			ERR_FAILED,
			"cannot read %s: %s; a result is its owner's alone, who can share it "
			"with 'chmod -R g+rX'",
			chosen, strerror(EACCES));
	if (!path_has(chosen, META_NAME, &status))
		return err_new(
			ERR_FAILED, "%s %s; give -r a folder that 'sonde collect' made", chosen,
			access(chosen, F_OK) == 0 ? "holds no sonde result" : "does not exist");
	result_paths_set(result, chosen, 0);
	TRY(json_read_object(path, &result->meta));
	result->made_dir = json_is_true(json_object_get(result->meta, "own_folder"));
	uint64_t format = json_get_count(result->meta, "format");
	if (!format)
		return err_new(
			ERR_FAILED,
			"%s is damaged (it states no format); restore it from a copy of the result",
			path);
	if (format > RESULT_FORMAT)
		return err_new(ERR_FAILED,
			       "%s has format %llu, from sonde %s, and this sonde reads formats up "
			       "to %d; use a newer sonde",
			       result->dir, (unsigned long long)format,
			       json_get_text(result->meta, "sonde"), RESULT_FORMAT);
	return NULL;
}

bool result_same_job(const struct result *a, const struct result *b)
{
	const char *job = json_get_text(a->meta, "job");
	return *job && str_eq(job, json_get_text(b->meta, "job"));
}

char *result_binary_path(const struct result *result, const char *stored)
{
	char *path = str_format("%s/%s", result->binaries_dir, stored);
	for (size_t i = 0; i < result->more_dirs.len && access(path, F_OK) != 0; i++)
		str_replace(&path, str_format("%s/binaries/%s", result->more_dirs.at[i], stored));
	return path;
}

bool result_is_live(const struct result *result)
{
	return access(result->ticket_path, F_OK) == 0;
}

// The result may lie in a folder that had a `binaries` of its own. Ours are named by a hash.
static void binaries_remove(const char *path)
{
	DIR *dir = opendir(path);
	if (!dir)
		return;
	for (struct dirent *entry; (entry = readdir(dir));)
		if (strspn(entry->d_name, "0123456789abcdef") >= HASH_MIN_DIGITS)
			unlinkat(dirfd(dir), entry->d_name, 0);
	closedir(dir);
	rmdir(path);
}

static void stream_discard(const struct result *whole, uint32_t number)
{
	SCOPED(result_close) struct result stream = { 0 };
	result_open_stream(&stream, whole, number);
	unlink(stream.stream_path);
	unlink(stream.origin_path);
	unlink(stream.receipt_path);
	unlink(stream.ticket_path);
	unlink(stream.reserve_path);
	unlink(stream.profile_path);
	drafts_remove(stream.data_dir);
	rmdir(stream.data_dir);
}

void result_discard(struct result *result)
{
	SCOPED_FREE char *meta = str_format("%s/" META_NAME, result->dir);
	SCOPED_FREE char *merged = str_format("%s/" RESULT_MERGED_NAME, result->dir);
	struct u32_vec numbers = { 0 };
	stream_discard(result, result->stream);
	result_streams(result, &numbers);
	for (size_t i = 0; !result->alone && i < numbers.len; i++)
		stream_discard(result, numbers.at[i]);
	bool others_stay = result->alone && numbers.len;
	VEC_FREE(&numbers);
	if (others_stay)
		return;
	unlink(merged);
	unlink(meta);
	binaries_remove(result->binaries_dir);
	if (result->made_dir)
		rmdir(result->dir);
}

void result_close(struct result *result)
{
	free(result->dir);
	free(result->data_dir);
	free(result->origin_path);
	free(result->stream_path);
	free(result->receipt_path);
	free(result->profile_path);
	free(result->binaries_dir);
	free(result->ticket_path);
	free(result->reserve_path);
	str_vec_deinit(&result->more_dirs);
	json_decref(result->meta);
	*result = (struct result){ 0 };
}
