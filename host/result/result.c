#include "host/result/result.h"

#include <dirent.h>

#include "host/base/fs.h"
#include "host/base/version.h"
#include "sonde/clock.h"

#define META_NAME "sonde-result.json"
#define DATA_NAME "data.0"
#define CLAIM_TRIES 1000
#define HASH_MIN_DIGITS 16

static bool path_has(const char *dir, const char *name, struct stat *status)
{
	SCOPED_FREE char *path = str_format("%s/%s", dir, name);
	return lstat(path, status) == 0;
}

// The last run of '@' in the pattern's last part, if it has one.
static size_t counter_find(const char *pattern, size_t *width)
{
	SCOPED_FREE char *trimmed = str_dup(pattern);
	while (str_ends(trimmed, "/"))
		trimmed[strlen(trimmed) - 1] = 0;
	const char *end = strrchr(path_base(trimmed), '@');
	const char *start = end;
	while (end && start > trimmed && start[-1] == '@')
		start--;
	// One '@' alone is a name like "run@board".
	*width =
		end && (end > start || str_starts(end + 1, "{at}")) ? (size_t)(end - start) + 1 : 0;
	return *width ? (size_t)(start - trimmed) : strlen(pattern);
}

// One more than the highest number in use, whatever its suffix.
static unsigned counter_next(const char *pattern, size_t at, size_t width)
{
	SCOPED_FREE char *head = str_from(pattern, at);
	SCOPED_FREE char *parent = path_dir(head);
	const char *prefix = path_base(head);
	unsigned next = 0;
	DIR *dir = opendir(parent);
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!str_starts(entry->d_name, prefix))
			continue;
		const char *digits = entry->d_name + strlen(prefix);
		size_t count = strspn(digits, "0123456789");
		SCOPED_FREE char *path = str_format("%s/%s", parent, entry->d_name);
		struct stat status;
		if (count >= width && count < 9 &&
		    (count == width || path_has(path, META_NAME, &status)))
			next = MAX(next, (unsigned)strtoul(digits, NULL, 10) + 1);
	}
	if (dir)
		closedir(dir);
	return next;
}

static char *pattern_expand(const char *pattern, const char *suffix, bool *numbered)
{
	size_t width;
	size_t at = counter_find(pattern, &width);
	*numbered = width > 0;
	char *name = width ? str_format("%.*s%0*u%s", (int)at, pattern, (int)width,
					counter_next(pattern, at, width), pattern + at + width)
			   : str_dup(pattern);
	const char *mark = strstr(name, "{at}");
	if (mark)
		str_replace(&name, str_format("%.*s%s%s", (int)(mark - name), name, suffix,
					      mark + strlen("{at}")));
	return name;
}

static struct err *occupied(const char *dir)
{
	return err_new(ERR_FAILED,
		       "a result already exists in %s, and sonde never overwrites one; choose "
		       "another -result-dir, or remove it",
		       dir);
}

struct err *result_check_free(const char *pattern, const char *suffix)
{
	bool numbered;
	SCOPED_FREE char *dir = pattern_expand(pattern, suffix, &numbered);
	struct stat status;
	if (!numbered && (path_has(dir, META_NAME, &status) || path_has(dir, DATA_NAME, &status)))
		return occupied(dir);
	SCOPED_FREE char *existing = str_dup(dir);
	while (stat(existing, &status) != 0 && !str_eq(existing, "."))
		str_replace(&existing, path_dir(existing));
	if (!S_ISDIR(status.st_mode))
		return err_new(ERR_FAILED, "%s is a file, not a folder; choose another -result-dir",
			       existing);
	if (access(existing, W_OK | X_OK) != 0)
		return err_new(ERR_FAILED,
			       "cannot make a result in %s: %s; choose another -result-dir",
			       existing, strerror(errno));
	return NULL;
}

static void paths_set(struct result *result, const char *dir)
{
	str_replace(&result->dir, str_dup(dir));
	while (strlen(result->dir) > 1 && str_ends(result->dir, "/"))
		result->dir[strlen(result->dir) - 1] = 0;
	str_replace(&result->stream_path, str_format("%s/" DATA_NAME "/stream", result->dir));
	str_replace(&result->receipt_path,
		    str_format("%s/" DATA_NAME "/receipt.json", result->dir));
	str_replace(&result->profile_path, str_format("%s/" DATA_NAME "/profile", result->dir));
	str_replace(&result->ticket_path, str_format("%s/" DATA_NAME "/ticket.json", result->dir));
	str_replace(&result->reserve_path, str_format("%s/" DATA_NAME "/reserve", result->dir));
	str_replace(&result->binaries_dir, str_format("%s/binaries", result->dir));
}

// Whoever makes the data folder owns the result.
static struct err *claim(struct result *result, const char *pattern, const char *suffix)
{
	for (int tries = 0;; tries++) {
		bool numbered;
		SCOPED_FREE char *dir = pattern_expand(pattern, suffix, &numbered);
		SCOPED_FREE char *data = str_format("%s/" DATA_NAME, dir);
		paths_set(result, dir);
		result->made_dir = access(dir, F_OK) != 0;
		if (fs_make_dirs(dir, 0777) && mkdir(data, 0777) == 0)
			return NULL;
		if (errno != EEXIST)
			return err_os(errno, "make the result folder %s", dir);
		if (!numbered || tries == CLAIM_TRIES)
			return occupied(dir);
	}
}

struct err *result_create(struct result *result, const char *pattern, const char *suffix,
			  json_t *meta)
{
	TRY(result_check_free(pattern, suffix));
	TRY(claim(result, pattern, suffix));
	result->meta = json_pack("{s:i, s:s}", "format", RESULT_FORMAT, "sonde", SONDE_VERSION);
	json_object_update(result->meta, meta);
	json_object_set_new(result->meta, "own_folder", json_boolean(result->made_dir));
	SCOPED_FREE char *path = str_format("%s/" META_NAME, result->dir);
	struct err *err = fs_make_dirs(result->binaries_dir, 0777)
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
	if (!path_has(chosen, META_NAME, &status) && errno != EACCES)
		return err_new(
			ERR_FAILED, "%s %s; give -r a folder that 'sonde collect' made", chosen,
			access(chosen, F_OK) == 0 ? "holds no sonde result" : "does not exist");
	paths_set(result, chosen);
	SCOPED_FREE char *path = str_format("%s/" META_NAME, result->dir);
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

void result_discard(struct result *result)
{
	SCOPED_FREE char *meta = str_format("%s/" META_NAME, result->dir);
	SCOPED_FREE char *data = path_dir(result->stream_path);
	unlink(result->stream_path);
	unlink(result->receipt_path);
	unlink(result->ticket_path);
	unlink(result->reserve_path);
	unlink(result->profile_path);
	unlink(meta);
	rmdir(data);
	binaries_remove(result->binaries_dir);
	if (result->made_dir)
		rmdir(result->dir);
}

void result_close(struct result *result)
{
	free(result->dir);
	free(result->stream_path);
	free(result->receipt_path);
	free(result->profile_path);
	free(result->binaries_dir);
	free(result->ticket_path);
	free(result->reserve_path);
	json_decref(result->meta);
	*result = (struct result){ 0 };
}
