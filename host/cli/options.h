// The one table of actions and options. The parser and the help are both made from it.
#pragma once

#include "sonde/base.h"

enum action {
	ACTION_NONE,
	ACTION_COLLECT,
	ACTION_COMMAND,
	ACTION_REPORT,
	ACTION_EXPORT,
	ACTION_DIFF,
	ACTION_IMPORT,
	ACTION_FINALIZE,
	ACTION_SELF_CHECK,
	ACTION_CONTEXT_VALUES,
	ACTION_CLEAN,
	ACTION_HELP,
	ACTION_VERSION,
	ACTION_COUNT,
};

struct action_info {
	const char *name;
	const char *aliases; // separated by spaces
	const char *subject; // the word that follows it, or NULL
	const char *usage, *help;
};

extern const struct action_info action_table[ACTION_COUNT];

enum option {
	OPT_TARGET_SYSTEM,
	OPT_WATCH,
	OPT_FAN_OUT,
	OPT_START_TIMEOUT,
	OPT_RANKS,
	OPT_SSH_CONFIG,
	OPT_IDENTITY,
	OPT_SUDO,
	OPT_AGENT,
	OPT_TARGET_INSTALL_DIR,
	OPT_TARGET_TMP_DIR,
	OPT_TARGET_PID,
	OPT_TARGET_PROCESS,
	OPT_CPU_MASK,
	OPT_NO_FOLLOW_CHILD,
	OPT_UPLOAD,
	OPT_APP_WORKING_DIR,
	OPT_ENV,
	OPT_NO_STDIN,
	OPT_RETURN_APP_EXITCODE,
	OPT_DURATION,
	OPT_KILL_AFTER,
	OPT_START_PAUSED,
	OPT_RESUME_AFTER,
	OPT_DATA_LIMIT,
	OPT_RING_BUFFER,
	OPT_DETACH,
	OPT_RECONNECT_TIMEOUT,
	OPT_LINGER,
	OPT_LABEL,
	OPT_KNOB,
	OPT_DRY_RUN,
	OPT_RESULT_DIR,
	OPT_SEARCH_DIR,
	OPT_SOURCE_SEARCH_DIR,
	OPT_FINALIZATION_MODE,
	OPT_NO_AUTO_FINALIZE,
	OPT_NO_SUMMARY,
	OPT_GROUP_BY,
	OPT_FILTER,
	OPT_TIME_FILTER,
	OPT_METRIC,
	OPT_SOURCE_OBJECT,
	OPT_INLINE_MODE,
	OPT_LIMIT,
	OPT_SORT_ASC,
	OPT_SORT_DESC,
	OPT_COLUMN,
	OPT_FAIL_ABOVE,
	OPT_NOISE,
	OPT_REPORT_WIDTH,
	OPT_SOURCE,
	OPT_NO_SOURCE,
	OPT_ARGUMENTS,
	OPT_FORMAT,
	OPT_CSV_DELIMITER,
	OPT_REPORT_OUTPUT,
	OPT_QUIET,
	// VTune's, which mean nothing here.
	OPT_IGNORED_VALUE,
	OPT_IGNORED_FLAG,
	OPTION_COUNT,
};

struct option_info {
	const char *name;
	const char *aliases;
	const char *value;   // what the help calls its value; NULL for a flag
	const char *choices; // separated by spaces; NULL if the value is free
	unsigned actions;    // a bit for each that takes it
	unsigned repeats;    // a bit for each that takes it more than once
	const char *help;    // NULL to leave it out of the help
};

extern const struct option_info option_table[OPTION_COUNT];

// The title of the run of options that it is in.
const char *option_heading(enum option option);

static inline bool option_applies(enum option option, enum action action)
{
	return option_table[option].actions >> action & 1;
}

static inline bool option_repeats(enum option option, enum action action)
{
	return option_table[option].repeats >> action & 1;
}
