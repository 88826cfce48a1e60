// The tables as groups of words under keys. offer.sh says what each key means.
#include "cross/package/describe.h"
#include "host/base/text.h"
#include "host/cli/vocabulary.h"

typedef void group_printer(const char *key, const struct terms *terms);

// Empties `terms`.
PRINTF_LIKE(3, 4)
static void group_print(group_printer *print, struct terms *terms, const char *key_format, ...)
{
	va_list args;
	va_start(args, key_format);
	SCOPED_FREE char *key = str_vformat(key_format, args);
	va_end(args);
	if (terms->len)
		print(key, terms);
	terms_deinit(terms);
}

// A group for each spelling, whose one word is the name.
static void spellings_print(group_printer *print, const char *kind, const char *name,
			    const char *aliases, const char *detail)
{
	SCOPED(str_vec_deinit) struct str_vec spellings = { 0 };
	struct terms terms = { 0 };
	str_vec_add(&spellings, name);
	str_vec_split(&spellings, aliases, " ");
	for (size_t i = 0; i < spellings.len; i++) {
		terms_add(&terms, name, detail);
		group_print(print, &terms, "%s %s", kind, spellings.at[i]);
	}
}

// Before the action is known, any option may come.
static bool is_offered(enum option option, enum action action)
{
	return option_table[option].help && (!action || option_applies(option, action));
}

static void action_print(group_printer *print, enum action action)
{
	const char *name = action ? action_table[action].name : "any";
	struct terms terms = { 0 };
	terms_of_subject(&terms, action);
	group_print(print, &terms, "subjects %s", name);
	for (enum option option = 0; option < OPTION_COUNT; option++)
		if (is_offered(option, action))
			terms_add(&terms, option_table[option].name, option_table[option].help);
	group_print(print, &terms, "options %s", name);
	for (enum option option = 0; option < OPTION_COUNT; option++) {
		if (is_offered(option, action))
			terms_of_value(&terms, option, action);
		group_print(print, &terms, "values %s %s", name, option_table[option].name);
	}
}

static void groups_print(group_printer *print)
{
	struct terms terms = { 0 };
	for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
		const struct action_info *info = &action_table[action];
		terms_add(&terms, info->name, info->help);
		spellings_print(print, "action", info->name, info->aliases, "");
	}
	group_print(print, &terms, "actions");
	for (enum action action = ACTION_NONE; action < ACTION_COUNT; action++)
		action_print(print, action);
	for (enum option option = 0; option < OPTION_COUNT; option++) {
		const struct option_info *info = &option_table[option];
		spellings_print(print, info->value ? "option" : "flag", info->name, info->aliases,
				info->value ? info->value : "");
	}
	SCOPED(terms_deinit) struct terms knobs = { 0 };
	terms_of_value(&knobs, OPT_KNOB, ACTION_COLLECT);
	for (size_t i = 0; i < knobs.len; i++) {
		terms_of_knob(&terms, knobs.at[i].name);
		group_print(print, &terms, "knob %s", knobs.at[i].name);
	}
}

static void case_print(const char *key, const struct terms *terms)
{
	SCOPED_BUF struct buf rows = { 0 };
	SCOPED_BUF struct buf quoted = { 0 };
	for (size_t i = 0; i < terms->len; i++)
		buf_format(&rows, "%s%s\t%s", i ? "\n" : "", terms->at[i].name, terms->at[i].help);
	text_put_shell_word(&quoted, buf_text(&rows));
	printf("\t'%s') rows=%s ;;\n", key, buf_text(&quoted));
}

void completion_table_print(void)
{
	puts("_sonde_table() {\n\tcase $1 in");
	groups_print(case_print);
	puts("\t*) rows= && return 1 ;;\n\tesac\n}");
}

static void lines_print(const char *key, const struct terms *terms)
{
	for (size_t i = 0; i < terms->len; i++)
		printf("%s %s\n", key, terms->at[i].name);
}

void completion_list_print(void)
{
	groups_print(lines_print);
}
