#include "host/cli/options.h"

const struct action_info action_table[ACTION_COUNT] = {
	[ACTION_NONE] = { "", "", NULL, "", "" },
	[ACTION_COLLECT] = { "collect", "c collect-with", "ANALYSIS",
			     "collect ANALYSIS [options] [-- PROGRAM [arguments]]",
			     "Profile a program, a running process or the whole system, here or on "
			     "a target" },
	[ACTION_COMMAND] = { "command", "C", "COMMAND", "command COMMAND [-r DIR] [options]",
			     "Control a collection from another console" },
	[ACTION_REPORT] = { "report", "R", "REPORT", "report REPORT [-r DIR] [options]",
			    "Print a report of a result, by default the newest here" },
	[ACTION_EXPORT] = { "export", "", NULL,
			    "export -format FORMAT [-r DIR] [-o FILE] [options]",
			    "Write a result in another tool's format" },
	[ACTION_DIFF] = { "diff", "", NULL, "diff -r BASE -r NEW [options]",
			  "Show how each function's time changed; either side may be several runs, "
			  "like 'base*'" },
	[ACTION_IMPORT] = { "import", "", "FILE", "import FILE [-r DIR] [options]",
			    "Make a result from a perf.data file" },
	[ACTION_FINALIZE] = { "finalize", "I", NULL, "finalize [-r DIR] [options]",
			      "Resolve a result's raw data again" },
	[ACTION_SELF_CHECK] = { "self-check", "", NULL, "self-check [-target-system TARGET]",
				"Try every analysis on a target, and say what is ready" },
	[ACTION_CONTEXT_VALUES] = { "context-value-list", "", NULL,
				    "context-value-list [-target-system TARGET]",
				    "Print a target's facts" },
	[ACTION_CLEAN] = { "clean", "", NULL, "clean [-target-system TARGET]",
			   "Remove sonde's files from a target, or trim this host's cache" },
	[ACTION_HELP] = { "help", "h ?", NULL, "help [ACTION|ANALYSIS|OPTION]",
			  "Describe an action, an analysis or an option" },
	[ACTION_VERSION] = { "version", "V", NULL, "version",
			     "Print the version, and the agents inside" },
};

#define COLLECT (1U << ACTION_COLLECT)
#define COMMAND (1U << ACTION_COMMAND)
#define IMPORT (1U << ACTION_IMPORT)
#define INQUIRY (1U << ACTION_SELF_CHECK | 1U << ACTION_CONTEXT_VALUES)
#define LOGIN (COLLECT | COMMAND | IMPORT | INQUIRY | 1U << ACTION_CLEAN)
#define REPORT (1U << ACTION_REPORT)
#define DIFF (1U << ACTION_DIFF)
#define EXPORT (1U << ACTION_EXPORT)
#define VIEW (REPORT | DIFF | EXPORT)
#define FINALIZE (1U << ACTION_FINALIZE)
#define RESULT (COLLECT | COMMAND | IMPORT | VIEW | FINALIZE)
#define ANY (~0U)
#define ONCE 0

// clang-format off
const struct option_info option_table[OPTION_COUNT] = {
	[OPT_TARGET_SYSTEM] = { "target-system", "t", "TARGET", NULL, LOGIN, LOGIN & ~(COMMAND | IMPORT),
		"where to sample: ssh:[user@]host[:port], exec:COMMAND, node[01-16]; '-t ?' lists all forms" },
	[OPT_WATCH] = { "watch", "", "TARGET", NULL, COLLECT, ANY,
		"also sample this whole system, while the program runs on another" },
	[OPT_FAN_OUT] = { "fan-out", "", "N", NULL, LOGIN, ONCE,
		"of several targets, log in to at most this many at a time; default 32" },
	[OPT_START_TIMEOUT] = { "start-timeout", "", "SECONDS", NULL, COLLECT, ONCE,
		"how long the ready ones of several targets wait for one that is not; by default 10 to 60" },
	[OPT_RANKS] = { "ranks", "", "LIST", NULL, COLLECT, ONCE,
		"under srun or mpirun, profile only these ranks, as in 0,8-15" },
	[OPT_SSH_CONFIG] = { "ssh-config", "", "FILE", NULL, LOGIN, ONCE,
		"the SSH configuration to use in place of your own; also SONDE_SSH_CONFIG" },
	[OPT_IDENTITY] = { "identity", "", "FILE", NULL, LOGIN, ANY,
		"a private key to log in with" },
	[OPT_SUDO] = { "sudo", "", NULL, NULL, LOGIN, ONCE,
		"run the agent through sudo; a launched program stays the login user's" },
	[OPT_AGENT] = { "agent", "", "FILE", NULL, LOGIN, ONCE,
		"an agent to use in place of those inside sonde" },
	[OPT_TARGET_INSTALL_DIR] = { "target-install-dir", "", "DIR", NULL, LOGIN, ONCE,
		"where the agent is cached on the target" },
	[OPT_TARGET_TMP_DIR] = { "target-tmp-dir", "", "DIR", NULL, COLLECT | INQUIRY, ONCE,
		"where the target spools data that the link cannot take yet" },
	[OPT_TARGET_PID] = { "target-pid", "", "PID", NULL, COLLECT, ONCE,
		"sample this running process and its children, in place of a PROGRAM" },
	[OPT_TARGET_PROCESS] = { "target-process", "", "NAME", NULL, COLLECT, ONCE,
		"sample the running process of this name, in place of a PROGRAM" },
	[OPT_CPU_MASK] = { "cpu-mask", "", "LIST", NULL, COLLECT, ONCE,
		"of the whole system, sample only these CPUs, as in 0-3,8" },
	[OPT_NO_FOLLOW_CHILD] = { "no-follow-child", "", NULL, NULL, COLLECT, ONCE,
		"sample the process and its threads, but not its child processes" },
	[OPT_UPLOAD] = { "upload", "", NULL, NULL, COLLECT, ONCE,
		"PROGRAM is a file on this host: copy it to the target for the run" },
	[OPT_APP_WORKING_DIR] = { "app-working-dir", "", "DIR", NULL, COLLECT, ONCE,
		"the folder on the target in which the program runs" },
	[OPT_ENV] = { "env", "", "NAME=VALUE", NULL, COLLECT, ANY,
		"an environment variable for the program" },
	[OPT_RETURN_APP_EXITCODE] = { "return-app-exitcode", "", NULL, NULL, COLLECT | COMMAND, ONCE,
		"exit with the program's status if it fails" },
	[OPT_DURATION] = { "duration", "d", "SECONDS", NULL, COLLECT, ONCE,
		"stop after this long, and end a program that sonde launched" },
	[OPT_START_PAUSED] = { "start-paused", "", NULL, NULL, COLLECT, ONCE,
		"take no samples until 'sonde command resume'" },
	[OPT_RESUME_AFTER] = { "resume-after", "", "SECONDS", NULL, COLLECT, ONCE,
		"start paused, and resume after this long" },
	[OPT_DATA_LIMIT] = { "data-limit", "", "MB", NULL, COLLECT, ONCE,
		"stop once there is this much raw data; by default there is no limit" },
	[OPT_RING_BUFFER] = { "ring-buffer", "", "SECONDS", NULL, COLLECT, ONCE,
		"keep only the samples of the last SECONDS" },
	[OPT_DETACH] = { "detach", "", NULL, NULL, COLLECT, ONCE,
		"start the collection and leave; 'sonde command reconnect' picks it up" },
	[OPT_RECONNECT_TIMEOUT] = { "reconnect-timeout", "", "SECONDS", NULL, COLLECT, ONCE,
		"how long a collection outlives its connection; default 60" },
	[OPT_LABEL] = { "label", "", "TEXT", NULL, COMMAND, ONCE,
		"the name of a mark" },
	[OPT_KNOB] = { "knob", "k", "NAME=VALUE", NULL, COLLECT, ANY,
		"a setting of the analysis; '-knob ?' lists them" },
	[OPT_DRY_RUN] = { "dry-run", "", NULL, NULL, COLLECT, ONCE,
		"print the plan, and open no event" },
	[OPT_RESULT_DIR] = { "result-dir", "r", "DIR", NULL, RESULT, VIEW | FINALIZE,
		"the result; by default a new r@@@{at} (r000hs, r001hs), or the newest here" },
	[OPT_SEARCH_DIR] = { "search-dir", "", "DIR", NULL, RESULT, ANY,
		"a folder to search, however deep, for binaries and debug files" },
	[OPT_SOURCE_SEARCH_DIR] = { "source-search-dir", "", "DIR", NULL, RESULT, ANY,
		"a folder to search, however deep, for source files" },
	[OPT_FINALIZATION_MODE] = { "finalization-mode", "", "MODE", "full fast deferred none", COLLECT | COMMAND | FINALIZE, ONCE,
		"full (the default) or fast resolve the data now; with deferred or none, the first report does" },
	[OPT_NO_AUTO_FINALIZE] = { "no-auto-finalize", "", NULL, NULL, COLLECT | COMMAND, ONCE,
		"the same as -finalization-mode none" },
	[OPT_NO_SUMMARY] = { "no-summary", "", NULL, NULL, COLLECT | COMMAND | IMPORT | FINALIZE, ONCE,
		"print no summary, so that stdout is the program's alone" },
	[OPT_GROUP_BY] = { "group-by", "", "COLUMN,...", NULL, VIEW, ANY,
		"what makes a row; '-group-by ?' lists the columns" },
	[OPT_FILTER] = { "filter", "", "COLUMN=VALUE", NULL, VIEW, ANY,
		"keep only these samples, as in rank=0,8-15, or with != leave them out" },
	[OPT_TIME_FILTER] = { "time-filter", "", "BEGIN:END", NULL, VIEW, ANY,
		"keep only what happened between these seconds of the run" },
	[OPT_METRIC] = { "metric", "", "NAME", NULL, VIEW, ONCE,
		"what to measure: cpu-time (the default), wait-time, device-time or a sampled event; '?' lists them" },
	[OPT_SOURCE_OBJECT] = { "source-object", "", "function=NAME", NULL, VIEW, ONCE,
		"one function: with -group-by source-line its source, with address its assembly" },
	[OPT_INLINE_MODE] = { "inline-mode", "", "MODE", "on off", VIEW | COLLECT, ONCE,
		"whether inlined functions are shown as their own; default on" },
	[OPT_LIMIT] = { "limit", "", "N", NULL, VIEW, ONCE,
		"print only the N hottest rows" },
	[OPT_SORT_ASC] = { "sort-asc", "s", "COLUMN,...", NULL, VIEW, ANY,
		"order the rows by these columns, least first; '?' lists them" },
	[OPT_SORT_DESC] = { "sort-desc", "S", "COLUMN,...", NULL, VIEW, ANY,
		"order the rows by these columns, greatest first" },
	[OPT_COLUMN] = { "column", "", "TEXT,...", NULL, VIEW, ANY,
		"print only the columns with such text in their title; '?' lists them" },
	[OPT_FAIL_ABOVE] = { "fail-above", "", "PERCENT", NULL, DIFF, ONCE,
		"exit with 4 if a function, or the whole, surely grew by more than this" },
	[OPT_NOISE] = { "noise", "", "PERCENT", NULL, DIFF, ONCE,
		"how much equal runs may differ on the target, beyond sampling; default 8" },
	[OPT_REPORT_WIDTH] = { "report-width", "", "N", NULL, VIEW, ONCE,
		"fit text into N columns, in place of the terminal's; 0 for no limit" },
	[OPT_SOURCE] = { "source", "", NULL, NULL, EXPORT, ONCE,
		"put the source text of the hottest functions into the html page, and list the files" },
	[OPT_NO_SOURCE] = { "no-source", "", NULL, NULL, EXPORT, ONCE,
		"leave source text out, which is the default" },
	[OPT_ARGUMENTS] = { "arguments", "", NULL, NULL, EXPORT, ONCE,
		"put the program's arguments, and the command line of a launcher, into the export" },
	[OPT_FORMAT] = { "format", "", "FORMAT", NULL, VIEW | COLLECT | COMMAND | IMPORT | INQUIRY, ONCE,
		"of a report or summary: text, csv or json; of a diff also svg; of an export: see '-format ?'" },
	[OPT_CSV_DELIMITER] = { "csv-delimiter", "", "NAME", "tab comma semicolon colon , ; : \t", VIEW | COLLECT | COMMAND | IMPORT | 1U << ACTION_CONTEXT_VALUES, ONCE,
		"what parts the cells of CSV: tab (the default), comma, semicolon or colon" },
	[OPT_REPORT_OUTPUT] = { "report-output", "o", "FILE", NULL, VIEW, ONCE,
		"write to this file, not to stdout" },
	[OPT_QUIET] = { "quiet", "q", NULL, NULL, ANY, ONCE,
		"print no notes and no progress" },
	[OPT_IGNORED_VALUE] = { "mrte-mode", "target-duration-type run-pass-thru strategy call-stack-mode "
		"user-data-dir log-folder report-knob show-as loop-mode cumulative-threshold-percent", "", NULL, ANY, ANY, NULL },
	[OPT_IGNORED_FLAG] = { "follow-child", "summary auto-finalize verbose v allow-multiple-runs "
		"no-allow-multiple-runs discard-raw-data no-discard-raw-data analyze-system no-analyze-system "
		"trace-mpi no-trace-mpi no-return-app-exitcode no-start-paused", NULL, NULL, ANY, ANY, NULL },
};
// clang-format on

const char *option_heading(enum option option)
{
	static const char *const headings[OPTION_COUNT] = {
		[OPT_TARGET_SYSTEM] = "Targets",
		[OPT_TARGET_PID] = "What to sample: a PROGRAM, a process, or else the whole system",
		[OPT_DURATION] = "Timing",
		[OPT_KNOB] = "How to sample",
		[OPT_RESULT_DIR] = "Results",
		[OPT_GROUP_BY] = "What to show",
		[OPT_REPORT_WIDTH] = "Output",
	};
	while (!headings[option])
		option--;
	return headings[option];
}
