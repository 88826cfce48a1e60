#include "host/finalize/finalize.h"

#include <sys/file.h>

#include "host/finalize/gather.h"
#include "host/replay/debug_finder.h"
#include "host/replay/name_warnings.h"
#include "host/replay/runtimes.h"
#include "host/result/stamp.h"
#include "host/summary/summary.h"

static struct err *profile_make(const struct result *result, struct search *search,
				struct console *console, struct buf *packed)
{
	SCOPED(receipt_deinit) struct receipt receipt = { 0 };
	SCOPED(stream_close) struct stream stream = { 0 };
	SCOPED(str_vec_deinit) struct str_vec notes = { 0 };
	SCOPED(origin_deinit) struct origin origin = ORIGIN_INIT;
	struct stamp stamp = stamp_take(result);
	err_destroy(origin_load(&origin, result)); // the merge tells of that
	TRY(receipt_load(&receipt, result));
	if (access(result->stream_path, F_OK) != 0 && errno == ENOENT)
		return err_new(ERR_FAILED,
			       "cannot make the profile, since its raw data, %s, is missing; "
			       "restore the result from a copy, or collect again",
			       result->stream_path);
	TRY(stream_open(&stream, result->stream_path));
	debug_files_find(result, &receipt, &stream, search, console, &notes);

	SCOPED(builder_deinit) struct builder builder;
	builder_init(&builder);
	SCOPED(modules_deinit) struct modules modules = { result, &receipt, &stream, &builder };
	struct tally tally = { 0 };
	// Thousands of ranks may share one home, and would all write the same files there at once.
	if (origin.rank == RANK_NONE)
		modules_use_cache(&modules);
	replay_stream(&stream, &modules, console, &tally);
	runtimes_settle(&builder);
	struct account account = account_settle(&stream, &tally, &modules);
	name_warnings_add(&notes, &modules, account.total_ns, tally.samples);
	SCOPED_JSON json_t *summary =
		summary_make(&(struct findings){ result, &receipt, &stream, &tally, &account,
						 &notes, &builder, origin.rank != RANK_NONE });
	ARRAY_EACH(word, stamp.words)
		VEC_PUSH(&builder.inputs, *word);
	struct stream_info info = stream_info_of(summary);
	info.host = origin.host ? origin.host : info.host;
	info.number = result->stream;
	info.rank = origin.rank;
	info.role = origin.role;
	info.clock_ns = stream.begin ? stream.begin->time_ns : 0;
	builder_stream(&builder, &info);
	builder_drain(&builder, summary, packed);
	return NULL;
}

struct err *finalize_adopt(const struct result *result, struct buf *packed, struct profile *profile)
{
	if (profile_adopt(profile, packed))
		return NULL;
	return err_new(ERR_FAILED,
		       "the profile of %s does not fit in memory; free some, or use a larger host",
		       result->dir);
}

// Once the raw data is cut, the profile that was made before is all that is left of its end.
static struct err *uncut_keep(const struct result *result, struct console *console)
{
	SCOPED(profile_deinit) struct profile stored = { 0 };
	SCOPED_FREE char *path = str_format("%s.uncut", result->profile_path);
	struct stamp now = stamp_take(result);
	if (!profile_map(&stored, result->profile_path) ||
	    !stamp_has_shrunk(&now, stored.table->inputs, stored.table->n_inputs) ||
	    access(path, F_OK) == 0)
		return NULL;
	if (rename(result->profile_path, path) != 0)
		return err_os(errno, "write %s", path);
	console_note(console,
		     "warning: the raw data has been cut since it was last finalized; to report "
		     "all of the run as before, rename %s to 'profile'",
		     path);
	return NULL;
}

static struct err *stream_finalize(const struct result *result, struct search *search,
				   struct console *console, struct profile *profile)
{
	SCOPED_BUF struct buf packed = { 0 };
	struct err *err = profile_make(result, search, console, &packed);
	console->status(console, NULL);
	if (err)
		return err;
	TRY(finalize_adopt(result, &packed, profile));
	// A collection that still runs will have more to say, so its profile is not kept.
	SCOPED_FD int stream_fd = open(result->stream_path, O_RDONLY | O_CLOEXEC);
	if (flock(stream_fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return NULL;
	SCOPED(err_release) struct err *saving = uncut_keep(result, console);
	if (!saving)
		saving = fs_replace(result->profile_path, profile->made.at, profile->made.len);
	if (saving)
		console_note(console,
			     "the profile is not stored, so every report will make it again: %s",
			     saving->message);
	return NULL;
}

static bool stored_is_current(const struct result *stream, struct profile *profile)
{
	struct stamp now = stamp_take(stream);
	if (profile_map(profile, stream->profile_path) &&
	    stamp_is_covered(&now, profile->table->inputs, profile->table->n_inputs))
		return true;
	profile_deinit(profile);
	return false;
}

// Whether it is no more than the one collection in data.0, which needs no merge.
static bool is_single(const struct result *result)
{
	struct u32_vec numbers = { 0 };
	const char *expected = json_get_text(result->meta, "streams");
	if (result->alone)
		return true;
	result_streams(result, &numbers);
	bool only_first = !numbers.len || (numbers.len == 1 && !numbers.at[0]);
	VEC_FREE(&numbers);
	return only_first && !result->more_dirs.len && (!*expected || str_eq(expected, "0")) &&
	       (!*json_get_text(result->meta, "job") || access(result->stream_path, F_OK) == 0);
}

struct err *finalize_result(const struct result *result, struct search *search,
			    struct console *console, struct profile *profile)
{
	return is_single(result) ? stream_finalize(result, search, console, profile)
				 : gather_streams(result, true, search, console, profile);
}

struct err *finalize_gather(const struct result *result, struct search *search,
			    struct console *console, struct profile *profile)
{
	if (!is_single(result))
		return gather_streams(result, false, search, console, profile);
	return stored_is_current(result, profile)
		       ? NULL
		       : stream_finalize(result, search, console, profile);
}

struct err *finalize_load(const struct result *result, struct search *search,
			  struct console *console, struct profile *profile)
{
	return (search->dirs->len ? finalize_result : finalize_gather)(result, search, console,
								       profile);
}
