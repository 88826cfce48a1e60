#include "host/report/diff_ends.h"

#include <signal.h>

#include "sonde/buf.h"

// From here on, a shell reports a command that it could not start, or that a signal killed.
#define SHELL_STATUS_FIRST 126
#define SHELL_STATUS_LAST (128 + SIGRTMAX)

static bool is_stopped_by(const struct run_end *run, const char *cause)
{
	return str_eq(json_get_text(run->summary, "stopped_by"), cause);
}

// After a request to end, the status is the answer to that and says nothing of the work.
static int64_t own_status(const struct run_end *run)
{
	return is_stopped_by(run, "request") ? 0
					     : (int64_t)json_get_count(run->summary, "exit_code");
}

static char *blame(const struct run_end *run, const char *what)
{
	return str_format("%s %s (%s)", run->name, what,
			  json_get_text(run->summary, "stop_reason"));
}

char *diff_ends_mismatch(const struct run_end *runs, size_t count)
{
	const struct run_end *failed = NULL;
	const struct run_end *exited = NULL;
	const struct run_end *stopped = NULL;
	bool is_one_status = true;
	for (const struct run_end *run = runs + count; run-- > runs;) {
		int64_t status = own_status(run);
		if (status >= SHELL_STATUS_FIRST && status <= SHELL_STATUS_LAST)
			return blame(run, "crashed");
		if (is_stopped_by(run, "failure") ||
		    str_eq(json_get_text(run->summary, "status"), "partial"))
			return blame(run, "holds only a part of its run");
		is_one_status &= status == own_status(runs);
		failed = status && !failed ? run : failed;
		exited = is_stopped_by(run, "exit") ? run : exited;
		stopped = is_stopped_by(run, "request") ? run : stopped;
	}
	if (failed && !is_one_status)
		return blame(failed, "failed");
	if (!exited || !stopped)
		return NULL;
	SCOPED_FREE char *first = blame(exited, "ended by itself");
	SCOPED_FREE char *second = blame(stopped, "was stopped");
	return str_format("%s, but %s", first, second);
}
