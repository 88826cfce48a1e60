// The actions `help` and `version`, and the answer to "?".
#include "host/analysis/analysis.h"
#include "host/base/nearest.h"
#include "host/base/version.h"
#include "host/cli/actions.h"
#include "host/cli/vocabulary.h"
#include "host/session/agents.h"

#define NAME_COLUMNS 28

static void terms_print(const struct terms *terms)
{
	size_t columns = 0;
	for (size_t i = 0; i < terms->len; i++)
		if (*terms->at[i].help)
			columns = MAX(columns, strlen(terms->at[i].name) + 2);
	for (size_t i = 0; i < terms->len; i++)
		printf("  %-*s%s\n", (int)columns, terms->at[i].name, terms->at[i].help);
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
	SCOPED(terms_deinit) struct terms terms = { 0 };
	terms_of_subject(&terms, action);
	if (action == ACTION_EXPORT)
		terms_of_value(&terms, OPT_FORMAT, action);
	if (action == ACTION_IMPORT) {
		terms_add(&terms, "a path", "of what 'perf record' wrote");
		terms_add(&terms, "-", "the standard input, for 'perf record -o -'");
	}
	terms_print(&terms);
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
		SCOPED(terms_deinit) struct terms terms = { 0 };
		terms_of_subject(&terms, ACTION_HELP);
		for (size_t i = 0; i < terms.len; i++)
			str_vec_add(&topics, terms.at[i].name);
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

static void values_print(enum option option, enum action action)
{
	SCOPED(terms_deinit) struct terms terms = { 0 };
	terms_of_value(&terms, option, action);
	if (terms.len)
		terms_print(&terms);
	else
		option_print(option, action);
}

void choices_print(const struct arguments *arguments)
{
	if (arguments->asked == OPT_KNOB)
		knobs_print();
	else if (arguments->asked < OPTION_COUNT)
		values_print(arguments->asked, arguments->action);
	else if (action_table[arguments->action].subject)
		subjects_print(arguments->action);
	else
		overview_print();
}
