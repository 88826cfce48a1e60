#include "host/finalize/gather.h"

#include "host/base/parallel.h"
#include "host/profile/merge.h"
#include "host/replay/runtimes.h"
#include "host/whole/whole.h"
#include "sonde/clock.h"

// So many profiles are open at once, however many there are.
#define BATCH 64
// Each finalization has threads of its own, and holds its binaries' debug information.
#define FINALIZERS_MAX 8
// A stream that its clock puts further from the others has a wrong clock.
#define SPREAD_MAX_NS (NS_PER_S * 86400 * 366)

// A console for one thread of many.
struct hush {
	struct console console;
	char *note; // the first
};

struct load {
	struct member *member;
	struct profile profile;
	struct hush hush;
	bool may_pass; // its problem lies outside of the data
};

struct gathering {
	struct roster roster;
	struct search *search;
	struct console *console;
	bool anew, has_noted, may_pass;
	struct load loads[BATCH];
	struct builder builder;
	struct merger merger;
};

static void hush_note(struct console *console, const char *text)
{
	struct hush *hush = (struct hush *)console;
	if (!hush->note)
		hush->note = str_dup(text);
}

static void hush_status(struct console *console, const char *text)
{
	(void)console;
	(void)text;
}

// Why a stream has no data, where neither it nor its finalization says.
static const char *emptiness(const struct member *member, const struct result *stream)
{
	const uint64_t *sizes = member->stamp.words;
	if (sizes[STAMP_STREAM] > 1)
		return "none of its raw data can be read; restore the result from a copy, if there "
		       "is one";
	if (result_is_live(stream))
		return "it has written nothing yet; report again once it has, unless it was killed";
	if (!sizes[STAMP_STREAM] && sizes[STAMP_RECEIPT])
		return "its raw data is missing; restore the result from a copy, if there is one";
	return "it has written nothing, so it failed or was killed as it began; see its own "
	       "messages";
}

static bool is_empty(const struct profile *profile)
{
	const Pb__Profile *table = profile->table;
	return !table->stream_clock_ns[0] && !table->n_thread_pid && profile_is_partial(profile);
}

static void member_load(void *context, size_t job)
{
	struct gathering *gathering = context;
	struct load *load = &gathering->loads[job];
	struct member *member = load->member;
	SCOPED(result_close) struct result stream = { 0 };
	result_open_stream(&stream, member->folder, member->number);
	SCOPED(err_release)
	struct err *err = (gathering->anew ? finalize_result : finalize_gather)(
		&stream, gathering->search, &load->hush.console, &load->profile);
	member->profile_digest = err ? (struct digest){ 0 } : profile_digest(&load->profile);
	if (!err && !is_empty(&load->profile))
		return;
	bool has_bytes = member->stamp.words[STAMP_STREAM] > 1;
	load->may_pass =
		err && (has_bytes || access(stream.stream_path, F_OK) == 0 || errno != ENOENT);
	member->problem = str_dup(member->origin.failure ? member->origin.failure
				  : load->may_pass	 ? err->message
							 : emptiness(member, &stream));
}

static void member_merge(struct gathering *gathering, struct load *load)
{
	struct member *member = load->member;
	struct origin *origin = &member->origin;
	member->info = (struct stream_info){ .state = STREAM_ABSENT };
	if (!member->problem) {
		const Pb__Profile *part = load->profile.table;
		member->info = stream_info_of(load->profile.summary);
		member->info.clock_ns = part->stream_clock_ns[0];
		member->summary = str_from(part->summary.data, part->summary.len);
		member->first_sample = gathering->builder.sample_cpu.len;
		merger_add(&gathering->merger, &load->profile);
		member->end_sample = gathering->builder.sample_cpu.len;
	}
	member->host_name = str_dup(origin->host      ? origin->host
				    : member->problem ? ""
						      : member->info.host);
	member->info.host = member->host_name;
	member->info.number = member->number;
	member->info.rank = origin->rank;
	member->info.role = origin->role;
	builder_stream(&gathering->builder, &member->info);
	// What one has to say, such as that the folder is read-only, most of the others have too.
	if (load->hush.note && !gathering->has_noted)
		gathering->console->note(gathering->console, load->hush.note);
	gathering->has_noted |= load->hush.note != NULL;
	gathering->may_pass |= load->may_pass;
	free(load->hush.note);
	profile_deinit(&load->profile);
}

static void roster_merge(struct gathering *gathering)
{
	struct roster *roster = &gathering->roster;
	search_files(gathering->search); // before the threads share it
	for (size_t done = 0; done < roster->len;) {
		struct crew crew = { member_load, gathering, MIN(roster->len - done, BATCH) };
		console_progress(gathering->console, "merging streams", done, roster->len, "");
		for (size_t i = 0; i < crew.jobs; i++)
			gathering->loads[i] =
				(struct load){ &roster->at[done + i],
					       .hush.console = { hush_note, hush_status } };
		crew_start(&crew, MIN(parallel_width(), FINALIZERS_MAX) - 1);
		crew_finish(&crew);
		for (size_t i = 0; i < crew.jobs; i++, done++)
			member_merge(gathering, &gathering->loads[i]);
	}
	gathering->console->status(gathering->console, NULL);
	roster_name(roster);
}

static int time_compare(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

// The sum wraps, and so do the differences that are taken of it.
static uint64_t shared_start_ns(const struct member *member)
{
	const struct origin *origin = &member->origin;
	double since_ns = (double)member->info.clock_ns - (double)origin->clock_anchor_ns;
	return member->info.clock_ns + (uint64_t)origin->clock_offset_ns +
	       clock_gain(since_ns, origin->clock_drift);
}

static bool has_clock(const struct member *member)
{
	return !member->problem && member->origin.clock_method && member->info.clock_ns;
}

// Time starts with the earliest stream. One without a clock starts then too.
static void roster_place(struct gathering *gathering)
{
	struct roster *roster = &gathering->roster;
	SCOPED_FREE double *drifts = mem_zalloc(roster->len, sizeof(*drifts));
	struct u64_vec starts = { 0 };
	for (size_t i = 0; i < roster->len; i++)
		if (has_clock(&roster->at[i]))
			VEC_PUSH(&starts, shared_start_ns(&roster->at[i]));
	VEC_SORT(&starts, time_compare);
	uint64_t floor_ns = starts.len ? starts.at[(starts.len - 1) / 2] - SPREAD_MAX_NS : 0;
	uint64_t earliest_ns = UINT64_MAX;
	VEC_FREE(&starts);
	for (size_t i = 0; i < roster->len; i++) {
		struct member *member = &roster->at[i];
		uint64_t above_ns = shared_start_ns(member) - floor_ns;
		member->is_placed = has_clock(member) && above_ns < 2 * SPREAD_MAX_NS;
		earliest_ns = member->is_placed ? MIN(earliest_ns, above_ns) : earliest_ns;
	}
	for (size_t i = 0; i < roster->len; i++) {
		struct member *member = &roster->at[i];
		if (!member->is_placed)
			continue;
		member->info.start_us =
			(shared_start_ns(member) - floor_ns - earliest_ns) / NS_PER_US;
		member->info.end_us = member_time_us(member, member->info.end_us);
		drifts[i] = member->origin.clock_drift;
		gathering->builder.stream_start_us.at[i] = member->info.start_us;
		gathering->builder.stream_end_us.at[i] = member->info.end_us;
	}
	merger_finish(&gathering->merger, drifts);
}

static struct err *nothing_error(const struct result *result, const struct roster *roster)
{
	SCOPED(remarks_deinit) struct remarks problems = { 0 };
	for (uint32_t i = 0; i < roster->len; i++)
		remarks_add(&problems, roster, i, "", roster->at[i].problem);
	SCOPED_FREE char *first =
		problems.len
			? remark_text(&problems.at[0], roster)
			: str_dup(roster->warnings.len
					  ? roster->warnings.at[0]
					  : "no stream has begun; report again once the job runs");
	return err_new(ERR_FAILED, "%s holds no data: %s", result->dir, first);
}

static struct err *gathering_make(struct gathering *gathering, const struct result *result,
				  struct buf *packed)
{
	builder_init(&gathering->builder);
	gathering->merger.builder = &gathering->builder;
	roster_merge(gathering);
	if (!gathering->roster.with_data)
		return nothing_error(result, &gathering->roster);
	roster_place(gathering);
	runtimes_settle(&gathering->builder);
	SCOPED_JSON json_t *summary =
		whole_summary(result, &gathering->roster, &gathering->builder);
	struct digest inputs = roster_digest(&gathering->roster);
	VEC_RESERVE(&gathering->builder.inputs, gathering->builder.inputs.len = sizeof(inputs) / 8);
	memcpy(gathering->builder.inputs.at, &inputs, sizeof(inputs));
	builder_drain(&gathering->builder, summary, packed);
	return NULL;
}

static bool stored_is_current(struct profile *profile, const char *path, struct digest inputs)
{
	if (profile_map(profile, path) && profile->table->n_inputs == sizeof(inputs) / 8 &&
	    memcmp(profile->table->inputs, &inputs, sizeof(inputs)) == 0)
		return true;
	profile_deinit(profile);
	return false;
}

static void gathering_deinit(struct gathering *gathering)
{
	roster_deinit(&gathering->roster);
	merger_deinit(&gathering->merger);
	builder_deinit(&gathering->builder);
}

struct err *gather_streams(const struct result *result, bool anew, struct search *search,
			   struct console *console, struct profile *profile)
{
	SCOPED(gathering_deinit)
	struct gathering gathering = { .search = search, .console = console, .anew = anew };
	SCOPED_FREE char *path = str_format("%s/" RESULT_MERGED_NAME, result->dir);
	SCOPED_BUF struct buf packed = { 0 };
	TRY(roster_find(&gathering.roster, result));
	if (!anew && stored_is_current(profile, path, roster_digest(&gathering.roster)))
		return NULL;
	TRY(gathering_make(&gathering, result, &packed));
	TRY(finalize_adopt(result, &packed, profile));
	// Merging again is cheap beside finalizing, so a folder that is read-only needs no note.
	if (!gathering.may_pass)
		err_destroy(fs_replace(path, profile->made.at, profile->made.len));
	return NULL;
}

struct err *gather_roster(const struct result *result, struct roster *roster, struct search *search,
			  struct console *console, struct profile *profile)
{
	SCOPED(gathering_deinit) struct gathering gathering = { *roster, search, console };
	SCOPED_BUF struct buf packed = { 0 };
	*roster = (struct roster){ 0 };
	TRY(gathering_make(&gathering, result, &packed));
	return finalize_adopt(result, &packed, profile);
}
