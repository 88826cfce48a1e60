// The actions `help` and `version`, and the answer to "?".
#include "host/analysis/analysis.h"
#include "host/base/nearest.h"
#include "host/base/version.h"
#include "host/cli/actions.h"
#include "host/export/export.h"
#include "host/session/agents.h"

#define NAME_COLUMNS 28

static void analyses_print(void)
{
	for (size_t i = 0; analysis_at(i); i++)
		printf("  %-20s %s\n", analysis_at(i)->name, analysis_at(i)->help);
}

static void reports_print(const struct report *const *list)
{
	for (; *list; list++)
		printf("  %-12s %s\n", (*list)->name, (*list)->help);
}

static void knobs_print(void)
{
	SCOPED_BUF struct buf text = { 0 };
	knobs_describe(&text);
	fputs(buf_text(&text), stdout);
}

static void option_print(enum option option, enum action action)
{
	const struct option_info *info = &option_table[option];
	SCOPED_FREE char *names =
		str_format("%s%s%s-%s %s", *info->aliases ? "-" : "", info->aliases,
			   *info->aliases ? ", " : "", info->name, info->value ? info->value : "");
	printf("  %-*s %s%s\n", NAME_COLUMNS, names, info->help,
	       option_repeats(option, action) ? " (repeatable)" : "");
}

static void subjects_print(enum action action)
{
	if (action == ACTION_COLLECT)
		analyses_print();
	else if (action == ACTION_COMMAND)
		commands_print();
	else if (action == ACTION_IMPORT)
		printf("  %-12s %s\n  %-12s %s\n", "a path", "of what 'perf record' wrote", "-",
		       "the standard input, for 'perf record -o -'");
	else
		reports_print(action == ACTION_REPORT ? reports : exports);
}

static void action_print(enum action action)
{
	const struct action_info *info = &action_table[action];
	printf("Usage: sonde %s\n\n%s.\n", info->usage, info->help);
	if (info->subject || action == ACTION_EXPORT) {
		printf("\n%s is one of:\n", info->subject ? info->subject : "FORMAT");
		subjects_print(action);
	}
	puts("\nOptions:");
	for (enum option option = 0; option < OPTION_COUNT; option++)
		if (option_table[option].help && option_applies(option, action))
			option_print(option, action);
}

static void overview_print(void)
{
	puts("sonde profiles a program on any Linux machine that you have a shell on.\n\n"
	     "Usage: sonde ACTION [options] [-- program [arguments]]\n\nActions:");
	for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
		printf("  %-18s %s\n", action_table[action].name, action_table[action].help);
	puts("\nExamples:\n"
	     "  sonde collect hotspots -target-system ssh:user@host -- ./app args\n"
	     "  sonde collect hotspots -target-system ssh:user@host -target-process nginx -d 10\n"
	     "  sonde report top-down\n"
	     "  sonde export -format html -o app.html\n"
	     "  sonde diff -r r000hs -r r001hs -fail-above 10\n\n"
	     "'sonde help ACTION' lists its options. They take one dash or two, then '=' or a "
	     "space.");
}

struct err *action_help(struct invocation *invocation)
{
	const char *topic = invocation->arguments->subject;
	const struct analysis *analysis = NULL;
	SCOPED(err_release) struct err *no_analysis = analysis_find(topic ? topic : "", &analysis);
	if (!topic) {
		overview_print();
	} else if (action_by_name(topic)) {
		action_print(action_by_name(topic));
	} else if (!no_analysis) {
		printf("Usage: sonde collect %s [options] -- PROGRAM [arguments]\n\n%s: "
		       "%s.\n\nKnobs, for -knob NAME=VALUE:\n",
		       analysis->name, analysis->name, analysis->help);
		knobs_print();
	} else {
		SCOPED(str_vec_deinit) struct str_vec topics = { 0 };
		for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
			str_vec_add(&topics, action_table[action].name);
		for (size_t i = 0; analysis_at(i); i++)
			str_vec_add(&topics, analysis_at(i)->name);
		return nearest_error("help topic", topic, &topics);
	}
	return NULL;
}

struct err *action_version(struct invocation *invocation)
{
	(void)invocation;
	printf("sonde %s\nresult format %d\n", SONDE_VERSION, RESULT_FORMAT);
	for (size_t i = 0; agent_image_at(i); i++)
		printf("agent %s (%zu bytes)\n", agent_image_at(i)->arch,
		       agent_image_bytes(agent_image_at(i)));
	return NULL;
}

void choices_print(const struct arguments *arguments)
{
	enum option asked = arguments->asked;
	if (asked == OPTION_COUNT && !action_table[arguments->action].subject) {
		overview_print();
	} else if (asked == OPTION_COUNT ||
		   (asked == OPT_FORMAT && arguments->action == ACTION_EXPORT)) {
		subjects_print(arguments->action);
	} else if (asked == OPT_KNOB) {
		knobs_print();
	} else if (asked == OPT_GROUP_BY || asked == OPT_FILTER) {
		for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
			printf("  %s\n", grouping_name(grouping));
	} else {
		option_print(asked, arguments->action);
		if (option_table[asked].choices)
			printf("  %-*s one of: %s\n", NAME_COLUMNS, "",
			       option_table[asked].choices);
	}
}
