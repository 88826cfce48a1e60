#include "host/cli/vocabulary.h"

#include <ctype.h>

#include "host/analysis/analysis.h"
#include "host/base/nearest.h"
#include "host/cli/actions.h"
#include "host/export/export.h"

static const char *const target_forms[][2] = {
	{ "local", "this machine; the default" },
	{ "ssh:[user@]host[:port]",
	  "over SSH, also written [user@]host or ssh://[user@]host[:port]; the host may be an "
	  "alias of your SSH config" },
	{ "exec:COMMAND", "through a command that runs the words after it: docker exec -i web" },
	{ "shell:COMMAND", "through a command that takes one line for a shell: adb shell -T" },
	{ "mic-native:N",
	  "the coprocessor card whose SSH host name is micN; also mic-native:micN" },
	{ "mic-host-launch:N", "the program runs here, while all of card N is sampled" },
	{ "a,b,node[01-16]", "several at once, as with a repeated -t" },
	{ "@FILE", "those in a host file" },
};

void terms_add(struct terms *terms, const char *name, const char *help)
{
	VEC_PUSH(terms, (struct term){ str_dup(name), help });
}

void terms_deinit(struct terms *terms)
{
	for (size_t i = 0; i < terms->len; i++)
		free(terms->at[i].name);
	VEC_FREE(terms);
}

bool terms_have(const struct terms *terms, const char *name)
{
	for (size_t i = 0; i < terms->len; i++)
		if (str_eq(terms->at[i].name, name))
			return true;
	return false;
}

struct err *terms_refuse(const struct terms *terms, const char *what, const char *word)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (size_t i = 0; i < terms->len; i++)
		str_vec_add(&names, terms->at[i].name);
	return nearest_error(what, word, &names);
}

// Of a list like "sw, hw or ptrace".
static void words_add(struct terms *terms, const char *list)
{
	SCOPED(str_vec_deinit) struct str_vec words = { 0 };
	str_vec_split(&words, list, ", ");
	for (size_t i = 0; i < words.len; i++)
		if (isalpha((unsigned char)*words.at[i]) && !str_eq(words.at[i], "or"))
			terms_add(terms, words.at[i], "");
}

static void reports_add(struct terms *terms, const struct report *const *list)
{
	for (; *list; list++)
		terms_add(terms, (*list)->name, (*list)->help);
}

void terms_of_subject(struct terms *terms, enum action action)
{
	const char *name;
	const char *help;
	if (action == ACTION_REPORT)
		reports_add(terms, reports);
	for (size_t i = 0; action == ACTION_COMMAND && (name = command_at(i, &help)); i++)
		terms_add(terms, name, help);
	for (enum action topic = ACTION_NONE + 1; action == ACTION_HELP && topic < ACTION_COUNT;
	     topic++)
		terms_add(terms, action_table[topic].name, action_table[topic].help);
	for (size_t i = 0; (action == ACTION_COLLECT || action == ACTION_HELP) && analysis_at(i);
	     i++) {
		terms_add(terms, analysis_at(i)->name, analysis_at(i)->help);
		VEC_LAST(terms).aliases = analysis_aliases(analysis_at(i));
	}
}

static void formats_add(struct terms *terms, enum action action)
{
	if (action == ACTION_EXPORT)
		reports_add(terms, exports);
	else if (action == ACTION_DIFF)
		words_add(terms, "text csv json svg");
	else if (action == ACTION_SELF_CHECK)
		words_add(terms, "text json");
	else
		words_add(terms, "text csv json");
}

void terms_of_kinds(struct terms *terms, enum action action)
{
	if (action == ACTION_EXPORT)
		formats_add(terms, action);
	else if (action_table[action].subject)
		terms_of_subject(terms, action);
}

void terms_of_value(struct terms *terms, enum option option, enum action action)
{
	switch (option) {
	case OPT_TARGET_SYSTEM:
	case OPT_WATCH:
		ARRAY_EACH(form, target_forms)
			terms_add(terms, (*form)[0], (*form)[1]);
		break;
	case OPT_KNOB:
		for (size_t i = 0; knob_at(i); i++)
			terms_add(terms, knob_at(i)->name, knob_at(i)->help);
		break;
	case OPT_GROUP_BY:
	case OPT_FILTER:
		for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
			terms_add(terms, grouping_name(grouping), "");
		break;
	case OPT_FORMAT:
		formats_add(terms, action);
		break;
	default:
		words_add(terms, option_table[option].choices ? option_table[option].choices : "");
	}
}

void terms_of_knob(struct terms *terms, const char *name)
{
	for (size_t i = 0; knob_at(i); i++)
		if (str_eq(knob_at(i)->name, name) && strstr(knob_at(i)->values, " or "))
			words_add(terms, knob_at(i)->values);
}
