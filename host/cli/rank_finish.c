// The end of a job: which rank prints the summary, and when.
#include "host/base/text.h"
#include "host/cli/rank.h"
#include "host/job/node.h"
#include "sonde/clock.h"

// A rank that has not begun by this long after another is slow, or does not run under sonde.
#define ARRIVAL_LIMIT_NS (5 * NS_PER_S)
// How long a rank that failed holds back its status: for programs that may be failing as well, and
// for ranks that finalize.
#define FAILING_LIMIT_NS (2 * NS_PER_S)
#define FINALIZING_LIMIT_NS (60 * NS_PER_S)
#define REST_MAX_MS 500
// A merge takes as much memory as its profiles, and the whole allocation waits for it.
#define MERGE_MAX_BYTES UINT64_C(2000000000)

struct attendance {
	uint32_t begun;
	uint64_t profile_bytes;
	bool has_data, has_first;
};

// A rank saves its origin after it enters the muster.
static struct attendance attendance_take(const struct rank_run *run)
{
	const struct result *result = &run->collect->result;
	struct attendance attendance = { 0 };
	struct u32_vec numbers = { 0 };
	result_streams(result, &numbers);
	for (size_t i = 0; i < numbers.len; i++) {
		SCOPED(result_close) struct result stream = { 0 };
		struct stat profile;
		result_open_stream(&stream, result, numbers.at[i]);
		if (stat(stream.profile_path, &profile) == 0)
			attendance.profile_bytes += (uint64_t)profile.st_size;
		attendance.begun += access(stream.origin_path, F_OK) == 0;
		attendance.has_data = attendance.has_data || access(stream.stream_path, F_OK) == 0;
		attendance.has_first |= numbers.at[i] == membership_first(run->membership);
	}
	VEC_FREE(&numbers);
	return attendance;
}

// Rests for a share of the time since `began_ns`, so that many ranks do not keep a server busy.
static void rest(uint64_t began_ns)
{
	clock_sleep_ms(
		(unsigned)MIN(10 + (clock_now_ns() - began_ns) / 8 / NS_PER_MS, REST_MAX_MS));
}

static bool is_last(const struct rank_run *run, struct attendance *attendance)
{
	size_t expected = run->membership->chosen.len;
	uint64_t began_ns = clock_now_ns();
	for (bool complete = false; muster_is_empty(&run->muster);) {
		if (complete)
			return muster_mark(&run->muster, MUSTER_SUMMARY, "");
		*attendance = attendance_take(run);
		complete = (expected && attendance->begun >= expected) ||
			   clock_now_ns() - run->entered_ns >= ARRIVAL_LIMIT_NS;
		if (!complete)
			rest(began_ns);
	}
	return false;
}

static bool is_over(const struct rank_run *run)
{
	SCOPED_FREE char *mark = muster_read_mark(&run->muster, MUSTER_SUMMARY_OUT);
	return mark || access(run->muster.marks_dir, F_OK) != 0;
}

static void others_outwait(const struct rank_run *run)
{
	uint64_t began_ns = clock_now_ns();
	for (uint64_t waited_ns = 0; !is_over(run) && waited_ns < FINALIZING_LIMIT_NS;
	     waited_ns = clock_now_ns() - began_ns) {
		if (waited_ns >= FAILING_LIMIT_NS && muster_is_busy(&run->muster))
			return;
		// The rank that was to sum up may have died meanwhile.
		if (waited_ns >= ARRIVAL_LIMIT_NS + FAILING_LIMIT_NS &&
		    muster_is_empty(&run->muster)) {
			SCOPED_FREE char *summary = muster_read_mark(&run->muster, MUSTER_SUMMARY);
			if (!summary)
				return;
		}
		rest(began_ns);
	}
}

// On disks of their own, each node's ranks end alone, and the node of the first speaks for all.
static bool is_lesser_part(const struct rank_run *run, const struct attendance *attendance)
{
	const struct rank *rank = &run->membership->rank;
	return !attendance->has_first && rank->node_size && rank->node_size < rank->size &&
	       !node_shares_path(run->collect->result.dir);
}

static struct err *sum_up(struct rank_run *run, const struct attendance *attendance)
{
	struct collect *collect = run->collect;
	struct invocation *invocation = collect->invocation;
	SCOPED_FREE char *dir = str_dup(collect->result.dir);
	invocation->terminal->quiet = argument(invocation->arguments, OPT_QUIET);
	invocation->terminal->shows_status = false;
	// Open MPI gives each rank a terminal, wherever its own output goes.
	collect->output.colour = false;
	collect->output.columns = 0;
	result_close(&collect->result);
	TRY(result_open(&collect->result, dir));
	if (!attendance->has_data) {
		muster_remove(&run->muster);
		result_discard(&collect->result);
		invocation->status = EXIT_FAILED;
		return NULL;
	}
	if (attendance->profile_bytes > MERGE_MAX_BYTES) {
		console_note(
			invocation->console,
			"warning: the job is not kept waiting for a summary of %s of profiles; run "
			"'sonde report summary' on %s where that much memory is free",
			text_bytes(attendance->profile_bytes).text, dir);
		return NULL;
	}
	if (!is_lesser_part(run, attendance))
		return collect_conclude(collect);
	console_note(
		invocation->console,
		"%s on %s holds %u of the job's ranks; copy it beside the other nodes' folders, "
		"and give a report all of them with -r",
		dir, run->origin.host, attendance->begun);
	return NULL;
}

struct err *rank_finish(struct rank_run *run, bool fails_job)
{
	struct attendance attendance = { 0 };
	muster_leave(&run->muster);
	if (run->is_late) {
		SCOPED_BUF struct buf dir = { 0 };
		text_put_shell_word(&dir, run->collect->result.dir);
		console_note(
			&run->console,
			"began after the job's summary; 'sonde report summary -r %s' has it too",
			buf_text(&dir));
		rmdir(run->muster.running_dir);
		return NULL;
	}
	if (!is_last(run, &attendance)) {
		if (fails_job)
			others_outwait(run);
		return NULL;
	}
	struct err *err = sum_up(run, &attendance);
	fflush(stdout);
	muster_mark(&run->muster, MUSTER_SUMMARY_OUT, "");
	return err;
}
