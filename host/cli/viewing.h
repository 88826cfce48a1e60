// A result opened for a report, an export or one side of a diff.
#pragma once

#include "host/binary/search.h"
#include "host/cli/actions.h"

// All zeros is closed. It must not move, since the request points into it.
struct viewing {
	struct query query;
	struct search search;
	struct result result;
	struct profile profile;
	struct report_request request; // lacks only its output
};

// The value of a -r is one folder, or several: a list between commas, or a pattern like 'job*'.
void viewing_dirs_add(struct str_vec *dirs, const char *value);
void viewing_dirs(const struct arguments *arguments, struct str_vec *dirs); // of every -r

// Whether the folders each hold some streams of one job.
bool viewing_is_one_job(const struct str_vec *dirs);

// Merges the folders, which are of one job. With none, it opens the newest result here.
MUST_USE struct err *viewing_open(struct viewing *viewing, const struct invocation *invocation,
				  const struct str_vec *dirs);

// Takes the program's arguments and the launchers' command lines out of the open profile.
MUST_USE struct err *viewing_redact(struct viewing *viewing);

// Answers "-metric ?", if that was asked.
bool viewing_lists_metrics(const struct viewing *viewing, const struct arguments *arguments);

// Settles what depends on the result, and notes what the user should know of the answer.
MUST_USE struct err *viewing_ask(struct viewing *viewing, const struct invocation *invocation,
				 bool warns_of_loss);

void viewing_close(struct viewing *viewing);
