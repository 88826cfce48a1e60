#include "host/report/source_file.h"

#include <fts.h>

#include "host/base/text.h"
#include "host/report/source_rule.h"
#include "sonde/clock.h"
#include "sonde/digest.h"

#define SOURCE_MAX_BYTES (64 * MIB)
#define TAB_COLUMNS 8
// A target that dates its files before this has no clock.
#define YEAR_2000_NS (946684800 * NS_PER_S)

static size_t common_tail(const char *a, const char *b)
{
	size_t a_len = strlen(a);
	size_t b_len = strlen(b);
	size_t same = 0;
	while (same < MIN(a_len, b_len) && a[a_len - 1 - same] == b[b_len - 1 - same])
		same++;
	return same;
}

// Of the files with that name, the one whose folders are most like the recorded ones.
static char *search_in(struct str_vec *dirs, const char *recorded)
{
	char *best = NULL;
	FTS *walk =
		dirs->len ? fts_open(str_vec_argv(dirs),
				     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL)
			  : NULL;
	for (FTSENT *entry; walk && (entry = fts_read(walk));)
		if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
		    str_eq(entry->fts_name, path_base(recorded)) &&
		    (!best || common_tail(entry->fts_path, recorded) > common_tail(best, recorded)))
			str_replace(&best, str_dup(entry->fts_path));
	if (walk)
		fts_close(walk);
	return best;
}

// The folders that this command names, then those that the collection named, then where it was.
static char *locate(const struct report_request *request, const char *recorded)
{
	SCOPED(str_vec_deinit) struct str_vec dirs = { 0 };
	size_t i;
	json_t *dir;
	if (request->source_dirs)
		VEC_EACH(given, request->source_dirs)
			str_vec_add(&dirs, *given);
	json_array_foreach(json_object_get(request->result->meta, "source_search_dirs"), i, dir)
		if (json_is_string(dir))
			str_vec_add(&dirs, json_string_value(dir));
	char *found = search_in(&dirs, recorded);
	return found ? found : str_dup(recorded);
}

static const char *change_evidence(const struct report_request *request, uint32_t path_string,
				   const char *path, const struct buf *text)
{
	const Pb__Profile *in = request->profile->table;
	struct digest digest = digest_of(text->at, text->len);
	struct stat source = { 0 };
	struct stat stream = { 0 };
	stat(path, &source);
	stat(request->result->stream_path, &stream);
	uint64_t built_ns = timespec_ns(stream.st_mtim);
	for (size_t i = 0; i < in->n_source_path; i++) {
		const char *known = profile_text(request->profile, in->source_digest[i]);
		if (in->source_path[i] == path_string && *known)
			return str_eq(known, digest_text(&digest).text)
				       ? NULL
				       : "has changed since the program was built";
		if (in->source_path[i] == path_string && in->source_built_ns[i] > YEAR_2000_NS)
			built_ns = MIN(built_ns, in->source_built_ns[i]);
	}
	return timespec_ns(source.st_mtim) > built_ns
		       ? "is newer than the program, and may have changed"
		       : NULL;
}

static char *line_expanded(const char *line)
{
	struct buf out = { 0 };
	for (; *line && *line != '\r'; line++)
		if (*line == '\t')
			text_put_spaces(&out, TAB_COLUMNS - out.len % TAB_COLUMNS);
		else
			buf_put(&out, line, 1);
	return buf_take_text(&out);
}

void source_log_deinit(struct source_log *log)
{
	str_vec_deinit(&log->taken);
	str_vec_deinit(&log->refused);
}

static void add_once(struct str_vec *list, const char *text)
{
	if (!str_vec_has(list, text))
		str_vec_add(list, text);
}

static void unread_note(const struct report_request *request, const char *path, int code)
{
	const char *why = code == ENOENT || code == ENOTDIR ? "is not on this host"
			  : code == EACCES		    ? "may not be read by you"
							    : "is no regular file that can be read";
	console_note(request->console,
		     "warning: the source %s %s; name a folder that has it with -source-search-dir",
		     path, why);
}

// The note may go into a page, so only the log says where a link leads.
static void refusal_note(const struct report_request *request, const char *path, const char *real)
{
	console_note(request->console,
		     "warning: %s is no source file of a known language, so its text is left out; "
		     "look the lines up by their numbers",
		     path);
	SCOPED_FREE char *entry =
		str_eq(path, real) ? str_dup(real) : str_format("%s (named as %s)", real, path);
	if (request->source_log)
		add_once(&request->source_log->refused, entry);
}

// The name has been judged, so it must not have become a link to another file since.
static bool real_file_read(const char *real, struct buf *text)
{
	struct stat opened;
	struct stat named;
	SCOPED_FD int fd = io_open_regular(real, &opened);
	if (fd < 0 || lstat(real, &named) != 0)
		return false;
	errno = ELOOP;
	return named.st_dev == opened.st_dev && named.st_ino == opened.st_ino &&
	       io_read_all(fd, text, SOURCE_MAX_BYTES + 1);
}

static bool text_read(const struct report_request *request, const char *path, struct buf *text)
{
	SCOPED_FREE char *real = realpath(path, NULL);
	enum source_name name = real ? source_name_of(real) : SOURCE_NAME_OTHER;
	if (!real || (name != SOURCE_NAME_OTHER && !real_file_read(real, text))) {
		int code = errno;
		unread_note(request, path, code);
		if (real && code == EINVAL && request->source_log)
			add_once(&request->source_log->refused, real);
		return false;
	}
	if (text->len > SOURCE_MAX_BYTES) {
		console_note(request->console,
			     "warning: the source %s is over %d MiB, so its text is left out; look "
			     "the lines up by their numbers",
			     path, (int)(SOURCE_MAX_BYTES / MIB));
		return false;
	}
	if (!source_text_fits(name, text->at, text->len)) {
		refusal_note(request, path, real);
		return false;
	}
	if (request->source_log)
		add_once(&request->source_log->taken, real);
	return true;
}

void source_file_read(const struct report_request *request, uint32_t path_string,
		      uint32_t last_line, struct str_vec *lines)
{
	SCOPED_FREE char *path = locate(request, profile_text(request->profile, path_string));
	SCOPED_BUF struct buf text = { 0 };
	if (!text_read(request, path, &text))
		return;
	const char *change = change_evidence(request, path_string, path, &text);
	for (char *rest = buf_text(&text); rest && *rest;)
		VEC_PUSH(lines, line_expanded(strsep(&rest, "\n")));
	if (lines->len < last_line)
		change = "has changed since the program was built: it is too short";
	if (change)
		console_note(request->console,
			     "warning: %s %s, so its lines may not be the ones that ran; name the "
			     "right version with -source-search-dir",
			     path, change);
}
