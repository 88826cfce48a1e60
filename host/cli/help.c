// The actions `help` and `version`, and the answer to "?".
#include "host/analysis/analysis.h"
#include "host/base/version.h"
#include "host/cli/actions.h"
#include "host/cli/vocabulary.h"
#include "host/report/summary.h"
#include "host/session/agents.h"

#define NAME_COLUMNS 28
#define ACTION_COLUMNS 18

static void item_print(const char *name, size_t columns, const char *text)
{
	struct output output = output_to_stdout();
	int indent = printf("  %-*s ", (int)columns, name);
	summary_put_wrapped(&output, (size_t)MAX(indent, 0), text);
}

static void terms_print(const struct terms *terms)
{
	size_t columns = 0;
	for (size_t i = 0; i < terms->len; i++)
		if (*terms->at[i].help)
			columns = MAX(columns, strlen(terms->at[i].name) + 1);
	for (size_t i = 0; i < terms->len; i++)
		if (*terms->at[i].help)
			item_print(terms->at[i].name, columns, terms->at[i].help);
		else
			printf("  %s\n", terms->at[i].name);
}

// All of them for an analysis of NULL.
static void knobs_print(const struct analysis *analysis)
{
	for (size_t i = 0; knob_at(i); i++) {
		const struct knob *knob = knob_at(i);
		SCOPED_FREE char *text = str_format("%s: %s", knob->values, knob->help);
		SCOPED(str_vec_deinit) struct str_vec takers = { 0 };
		str_vec_split(&takers, knob->analyses ? knob->analyses : "", " ");
		if (!analysis || !takers.len || str_vec_has(&takers, analysis->name))
			item_print(knob->name, NAME_COLUMNS, text);
	}
}

static void option_print(enum option option, enum action action)
{
	const struct option_info *info = &option_table[option];
	SCOPED_FREE char *names =
		str_format("%s%s%s-%s %s", *info->aliases ? "-" : "", info->aliases,
			   *info->aliases ? ", " : "", info->name, info->value ? info->value : "");
	SCOPED_FREE char *text = str_format("%s%s", info->help,
					    option_repeats(option, action) ? " (repeatable)" : "");
	item_print(names, NAME_COLUMNS, text);
}

static void subjects_print(enum action action)
{
	SCOPED(terms_deinit) struct terms terms = { 0 };
	terms_of_kinds(&terms, action);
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
	const char *heading = NULL;
	for (enum option option = 0; option < OPTION_COUNT; option++) {
		if (!option_table[option].help || !option_applies(option, action))
			continue;
		if (heading != option_heading(option))
			printf("\n%s:\n", option_heading(option));
		heading = option_heading(option);
		option_print(option, action);
	}
}

static void overview_print(void)
{
	puts("sonde profiles a program on any Linux machine that you have a shell on.\n\n"
	     "Usage: sonde ACTION [options] [-- program [arguments]]\n\nActions:");
	for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
		item_print(action_table[action].name, ACTION_COLUMNS, action_table[action].help);
	puts("\nExamples:\n"
	     "  sonde collect hotspots -- ./app args\n"
	     "  sonde collect hotspots -target-system user@host -upload -- ./app args\n"
	     "  sonde collect hotspots -t user@host -target-process nginx -duration 10\n"
	     "  sonde report top-down\n"
	     "  sonde export -format html -o app.html\n"
	     "  sonde diff -r r000hs -r r001hs -fail-above 10\n\n"
	     "Options take one dash or two, then '=' or a space. 'sonde help ACTION' lists\n"
	     "them, 'sonde help collect' also the analyses, and 'man sonde' everything.");
}

static void analysis_print(const struct analysis *analysis)
{
	printf("Usage: sonde collect %s [options] -- PROGRAM [arguments]\n\n%s: %s.\n",
	       analysis->name, analysis->name, analysis->help);
	if (*analysis_aliases(analysis))
		printf("Other names: %s\n", analysis_aliases(analysis));
	puts("\nKnobs, for -knob NAME=VALUE:");
	knobs_print(analysis);
	puts("\n'sonde help collect' lists the options.");
}

// The action itself, or the one that has a report, a command or a format of that name.
static enum action action_of_topic(const char *topic)
{
	static const enum action owners[] = { ACTION_REPORT, ACTION_COMMAND, ACTION_EXPORT };
	ARRAY_EACH(owner, owners) {
		SCOPED(terms_deinit) struct terms terms = { 0 };
		terms_of_kinds(&terms, *owner);
		if (terms_have(&terms, topic))
			return *owner;
	}
	return action_by_name(topic);
}

struct err *action_help(struct invocation *invocation)
{
	const char *topic = invocation->arguments->subject;
	if (!topic) {
		overview_print();
		return NULL;
	}
	const struct analysis *analysis = NULL;
	SCOPED(err_release) struct err *no_analysis = analysis_find(topic, &analysis);
	SCOPED(terms_deinit) struct terms topics = { 0 };
	enum option option = option_by_name(topic);
	if (!no_analysis) {
		analysis_print(analysis);
	} else if (option < OPTION_COUNT && option_table[option].help) {
		option_print(option, ACTION_NONE);
	} else if (action_of_topic(topic)) {
		action_print(action_of_topic(topic));
	} else {
		terms_of_subject(&topics, ACTION_HELP);
		return terms_refuse(&topics, "help topic", topic);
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
		knobs_print(NULL);
	else if (arguments->asked < OPTION_COUNT)
		values_print(arguments->asked, arguments->action);
	else if (action_table[arguments->action].subject)
		subjects_print(arguments->action);
	else
		overview_print();
}
