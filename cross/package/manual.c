// The tables as roff.
#include <ctype.h>

#include "cross/package/describe.h"
#include "host/analysis/analysis.h"
#include "host/cli/vocabulary.h"

static void text_print(const char *text)
{
	for (; *text; text++) {
		const char *escape = *text == '-'    ? "\\-"
				     : *text == '\'' ? "\\(aq"
				     : *text == '\\' ? "\\e"
						     : NULL;
		if (escape)
			fputs(escape, stdout);
		else
			putchar(*text);
	}
}

static void bold_print(const char *prefix, const char *text)
{
	fputs("\\fB", stdout);
	text_print(prefix);
	text_print(text);
	fputs("\\fR", stdout);
}

static void sentence_print(const char *text)
{
	const char first[] = { (char)toupper((unsigned char)*text), 0 };
	text_print(first);
	text_print(text + 1);
	puts(".");
}

// Each of the names, which spaces separate, with a dash before and a comma after it.
static void aliases_print(const char *list)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	str_vec_split(&names, list, " ");
	for (size_t i = 0; i < names.len; i++) {
		bold_print("-", names.at[i]);
		fputs(", ", stdout);
	}
}

static void names_print(const char *lead, const struct terms *terms)
{
	for (size_t i = 0; i < terms->len; i++) {
		printf("%s\n", i ? "," : lead);
		bold_print("", terms->at[i].name);
	}
	if (terms->len)
		puts(".");
}

// Of names that spaces separate, or NULL.
static void list_print(const char *lead, const char *list)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	SCOPED(terms_deinit) struct terms terms = { 0 };
	str_vec_split(&names, list ? list : "", " ");
	for (size_t i = 0; i < names.len; i++)
		terms_add(&terms, names.at[i], "");
	names_print(lead, &terms);
}

static void items_print(const struct terms *terms)
{
	for (size_t i = 0; i < terms->len; i++) {
		puts(".TP");
		bold_print("", terms->at[i].name);
		putchar('\n');
		sentence_print(terms->at[i].help);
		list_print("Other names:", terms->at[i].aliases);
	}
}

void manual_actions_print(void)
{
	for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
		const struct action_info *info = &action_table[action];
		SCOPED(terms_deinit) struct terms subjects = { 0 };
		terms_of_kinds(&subjects, action);
		fputs(".SS ", stdout);
		text_print(info->usage);
		putchar('\n');
		sentence_print(info->help);
		fputs("Dashed, it is ", stdout);
		aliases_print(info->aliases);
		fputs(*info->aliases ? "or " : "", stdout);
		bold_print("-", info->name);
		puts(".");
		if (subjects.len)
			printf("%s is one of these:\n", info->subject ? info->subject : "FORMAT");
		items_print(&subjects);
	}
}

static void option_print(enum option option)
{
	const struct option_info *info = &option_table[option];
	SCOPED(terms_deinit) struct terms values = { 0 };
	SCOPED(terms_deinit) struct terms actions = { 0 };
	SCOPED(terms_deinit) struct terms repeating = { 0 };
	if (info->choices || option == OPT_GROUP_BY)
		terms_of_value(&values, option, ACTION_NONE);
	for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
		if (option_applies(option, action))
			terms_add(&actions, action_table[action].name, "");
		if (option_applies(option, action) && option_repeats(option, action))
			terms_add(&repeating, action_table[action].name, "");
	}
	puts(".TP");
	aliases_print(info->aliases);
	bold_print("-", info->name);
	if (info->value)
		printf(" \\fI%s\\fR", info->value);
	putchar('\n');
	sentence_print(info->help);
	names_print("The values are", &values);
	if (actions.len < ACTION_COUNT - 1)
		names_print("For", &actions);
	if (repeating.len == actions.len)
		puts("It may be repeated.");
	else
		names_print("It may be repeated in", &repeating);
}

void manual_options_print(void)
{
	for (enum option option = 0; option < OPTION_COUNT; option++) {
		if (!option || option_heading(option) != option_heading(option - 1))
			printf(".SS %s\n", option_heading(option));
		if (option_table[option].help)
			option_print(option);
	}
}

void manual_targets_print(void)
{
	SCOPED(terms_deinit) struct terms forms = { 0 };
	terms_of_value(&forms, OPT_TARGET_SYSTEM, ACTION_COLLECT);
	items_print(&forms);
}

void manual_knobs_print(void)
{
	for (size_t i = 0; knob_at(i); i++) {
		puts(".TP");
		bold_print("", knob_at(i)->name);
		fputs(" (", stdout);
		text_print(knob_at(i)->values);
		puts(")");
		sentence_print(knob_at(i)->help);
		list_print("For", knob_at(i)->analyses);
	}
}

void manual_suffixes_print(void)
{
	for (size_t i = 0; analysis_at(i); i++) {
		bold_print("", analysis_at(i)->suffix);
		fputs(" for ", stdout);
		text_print(analysis_at(i)->name);
		puts(analysis_at(i + 1) ? "," : ".");
	}
}

void manual_ignored_print(void)
{
	SCOPED(terms_deinit) struct terms ignored = { 0 };
	for (enum option option = 0; option < OPTION_COUNT; option++) {
		const struct option_info *info = &option_table[option];
		SCOPED(str_vec_deinit) struct str_vec names = { 0 };
		str_vec_add(&names, info->name);
		str_vec_split(&names, info->aliases, " ");
		for (size_t i = 0; !info->help && i < names.len; i++) {
			SCOPED_FREE char *dashed = str_format("-%s", names.at[i]);
			terms_add(&ignored, dashed, "");
		}
	}
	names_print("These are accepted with a note, and mean nothing here:", &ignored);
}
