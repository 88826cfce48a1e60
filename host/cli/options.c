#include "host/cli/options.h"

const struct action_info action_table[ACTION_COUNT] = {
	[ACTION_NONE] = { "", "", NULL, "", "" },
	[ACTION_COLLECT] = { "collect", "c", "ANALYSIS",
			     "collect ANALYSIS [options] -- PROGRAM [arguments]",
			     "Run a program, here or on a target, and profile it" },
	[ACTION_REPORT] = { "report", "R", "REPORT", "report REPORT [options]",
			    "Print a report of a result" },
	[ACTION_EXPORT] = { "export", "", NULL, "export -format FORMAT [options]",
			    "Write a result in another tool's format" },
	[ACTION_FINALIZE] = { "finalize", "I", NULL, "finalize [options]",
			      "Resolve a result's raw data again" },
	[ACTION_HELP] = { "help", "h ?", NULL, "help [ACTION|ANALYSIS]",
			  "Describe an action or an analysis" },
	[ACTION_VERSION] = { "version", "V", NULL, "version",
			     "Print the version, and the agents inside" },
};

#define COLLECT (1U << ACTION_COLLECT)
#define REPORT (1U << ACTION_REPORT)
#define VIEW (REPORT | 1U << ACTION_EXPORT)
#define RESULT (COLLECT | VIEW | 1U << ACTION_FINALIZE)
#define ANY (~0U)

// clang-format off
const struct option_info option_table[OPTION_COUNT] = {
	[OPT_TARGET_SYSTEM] = { "target-system", "t", "TARGET", NULL, COLLECT, false,
		"ssh:[user@]host[:port], exec:COMMAND, shell:COMMAND or local (the default)" },
	[OPT_SSH_CONFIG] = { "ssh-config", "", "FILE", NULL, COLLECT, false,
		"the SSH configuration to use in place of your own; also SONDE_SSH_CONFIG" },
	[OPT_IDENTITY] = { "identity", "", "FILE", NULL, COLLECT, true,
		"a private key to log in with" },
	[OPT_AGENT] = { "agent", "", "FILE", NULL, COLLECT, false,
		"an agent to use in place of those inside sonde" },
	[OPT_TARGET_INSTALL_DIR] = { "target-install-dir", "", "DIR", NULL, COLLECT, false,
		"where the agent is cached on the target" },
	[OPT_TARGET_TMP_DIR] = { "target-tmp-dir", "", "DIR", NULL, COLLECT, false,
		"where the target spools data that the link cannot take yet" },
	[OPT_UPLOAD] = { "upload", "", NULL, NULL, COLLECT, false,
		"PROGRAM is a file on this host: copy it to the target for the run" },
	[OPT_APP_WORKING_DIR] = { "app-working-dir", "", "DIR", NULL, COLLECT, false,
		"the folder on the target in which the program runs" },
	[OPT_ENV] = { "env", "", "NAME=VALUE", NULL, COLLECT, true,
		"an environment variable for the program" },
	[OPT_RETURN_APP_EXITCODE] = { "return-app-exitcode", "", NULL, NULL, COLLECT, false,
		"exit with the program's status if it fails" },
	[OPT_DURATION] = { "duration", "d", "SECONDS", NULL, COLLECT, false,
		"stop after this long, and end the program" },
	[OPT_KNOB] = { "knob", "k", "NAME=VALUE", NULL, COLLECT, true,
		"a setting of the analysis; '-knob ?' lists them" },
	[OPT_RESULT_DIR] = { "result-dir", "r", "DIR", NULL, RESULT, false,
		"the result; by default a new r@@@{at} (r000hs, r001hs), or the newest here" },
	[OPT_SEARCH_DIR] = { "search-dir", "", "DIR", NULL, RESULT, true,
		"a folder to search, however deep, for binaries and debug files" },
	[OPT_SOURCE_SEARCH_DIR] = { "source-search-dir", "", "DIR", NULL, RESULT, true,
		"a folder to search, however deep, for source files" },
	[OPT_FINALIZATION_MODE] = { "finalization-mode", "", "MODE", "full fast deferred none", COLLECT, false,
		"with deferred or none, the first report resolves the data" },
	[OPT_NO_SUMMARY] = { "no-summary", "", NULL, NULL, COLLECT, false,
		"print no summary, so that stdout is the program's alone" },
	[OPT_GROUP_BY] = { "group-by", "", "COLUMN,...", NULL, VIEW, true,
		"what makes a row; '-group-by ?' lists the columns" },
	[OPT_FILTER] = { "filter", "", "COLUMN=VALUE", NULL, VIEW, true,
		"keep only these samples, or with != leave them out" },
	[OPT_SOURCE_OBJECT] = { "source-object", "", "function=NAME", NULL, VIEW, false,
		"one function: with -group-by source-line its source, with address its assembly" },
	[OPT_INLINE_MODE] = { "inline-mode", "", "MODE", "on off", VIEW | COLLECT, false,
		"whether inlined functions are shown as their own; default on" },
	[OPT_LIMIT] = { "limit", "", "N", NULL, VIEW, false,
		"print only the N hottest rows" },
	[OPT_FORMAT] = { "format", "", "FORMAT", NULL, VIEW | COLLECT, false,
		"of a report or summary: text, csv or json; of an export: see '-format ?'" },
	[OPT_CSV_DELIMITER] = { "csv-delimiter", "", "NAME", "tab comma semicolon colon , ; : \t", REPORT | COLLECT, false,
		"tab (the default), comma, semicolon or colon" },
	[OPT_REPORT_OUTPUT] = { "report-output", "o", "FILE", NULL, VIEW, false,
		"write to this file, not to stdout" },
	[OPT_QUIET] = { "quiet", "q", NULL, NULL, ANY, false,
		"print no notes and no progress" },
	[OPT_IGNORED_VALUE] = { "mrte-mode", "target-duration-type run-pass-thru strategy call-stack-mode "
		"user-data-dir log-folder report-knob report-width show-as", "", NULL, ANY, true, NULL },
	[OPT_IGNORED_FLAG] = { "follow-child", "summary auto-finalize verbose v allow-multiple-runs "
		"no-allow-multiple-runs discard-raw-data no-discard-raw-data analyze-system no-analyze-system", NULL, NULL, ANY, true, NULL },
};
// clang-format on
