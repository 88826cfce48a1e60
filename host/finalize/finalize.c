#include "host/finalize/finalize.h"

#include <sys/file.h>

#include "host/finalize/debug_finder.h"
#include "host/finalize/name_warnings.h"
#include "host/finalize/summary.h"

static struct err *profile_make(const struct result *result, struct search *search,
				struct console *console, struct buf *packed)
{
	SCOPED(receipt_deinit) struct receipt receipt = { 0 };
	SCOPED(stream_close) struct stream stream = { 0 };
	SCOPED(str_vec_deinit) struct str_vec notes = { 0 };
	TRY(receipt_load(&receipt, result));
	TRY(stream_open(&stream, result->stream_path));
	debug_files_find(result, &receipt, &stream, search, console, &notes);

	SCOPED(builder_deinit) struct builder builder;
	builder_init(&builder);
	SCOPED(modules_deinit) struct modules modules = { result, &receipt, &stream, &builder };
	struct tally tally = { 0 };
	replay_stream(&stream, &modules, console, &tally);
	struct account account = account_settle(&stream, &tally, &modules);
	name_warnings_add(&notes, &modules, account.total_ns, tally.samples);
	SCOPED_JSON json_t *summary = summary_make(&(struct findings){
		result, &receipt, &stream, &tally, &account, &notes, &builder });
	SCOPED(origin_deinit) struct origin origin = ORIGIN_INIT;
	SCOPED(err_release) struct err *unknown = origin_load(&origin, result);
	struct stream_info info = stream_info_of(summary);
	info.host = origin.host ? origin.host : info.host;
	info.number = result->stream;
	info.rank = origin.rank;
	info.role = origin.role;
	info.clock_ns = stream.begin ? stream.begin->time_ns : 0;
	builder_stream(&builder, &info);
	builder_pack(&builder, summary, packed);
	return NULL;
}

struct err *finalize_result(const struct result *result, struct search *search,
			    struct console *console, struct profile *profile)
{
	SCOPED_BUF struct buf packed = { 0 };
	struct err *err = profile_make(result, search, console, &packed);
	console->status(console, NULL);
	if (err)
		return err;
	if (!profile_adopt(profile, &packed))
		return err_new(
			ERR_FAILED,
			"the profile of %s does not fit in memory; free some, or use a larger host",
			result->dir);
	// A collection that still runs will have more to say, so its profile is not kept.
	SCOPED_FD int stream_fd = open(result->stream_path, O_RDONLY | O_CLOEXEC);
	if (flock(stream_fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return NULL;
	SCOPED(err_release)
	struct err *saving = fs_replace(result->profile_path, profile->made.at, profile->made.len);
	if (saving)
		console_note(console,
			     "the profile is not stored, so every report will make it again: %s",
			     saving->message);
	return NULL;
}

struct err *finalize_load(const struct result *result, struct search *search,
			  struct console *console, struct profile *profile)
{
	if (!search->dirs->len && profile_map(profile, result->profile_path))
		return NULL;
	return finalize_result(result, search, console, profile);
}
