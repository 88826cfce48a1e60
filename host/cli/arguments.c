#include "host/cli/arguments.h"

#include "host/base/nearest.h"
#include "host/cli/habits.h"

#define SECONDS_MAX 1e8

struct parser {
	struct arguments *out;
	char *const *at, *const *end;
};

static bool list_has(const char *list, const char *word)
{
	SCOPED(str_vec_deinit) struct str_vec words = { 0 };
	str_vec_split(&words, list, " ");
	return str_vec_has(&words, word);
}

enum action action_by_name(const char *name)
{
	for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
		if (str_eq(name, action_table[action].name) ||
		    list_has(action_table[action].aliases, name))
			return action;
	return ACTION_NONE;
}

enum option option_by_name(const char *name)
{
	enum option option = 0;
	while (option < OPTION_COUNT && !str_eq(name, option_table[option].name) &&
	       !list_has(option_table[option].aliases, name))
		option++;
	return option;
}

// How many bytes of one or two dashes begin the word. Web pages turn them into other characters.
static size_t dashes(const char *word, bool *typographic)
{
	static const char *const forms[] = { "-", "‐", "‑", "‒", "–", "—", "―", "−" };
	size_t len = 0;
	*typographic = false;
	for (int count = 0; count < 2; count++) {
		ARRAY_EACH(form, forms) {
			if (str_starts(word + len, *form)) {
				*typographic |= form != forms;
				len += strlen(*form);
				break;
			}
		}
	}
	return len;
}

static bool is_dashed(const char *word)
{
	bool typographic;
	return dashes(word, &typographic) > 0;
}

static struct err *unknown_name(enum action known, const char *dash, const char *name)
{
	const char *what = *dash ? "option" : "action";
	SCOPED_FREE char *typed = str_format("%s%s", dash, name);
	if (habit_remedy(typed))
		return err_new(ERR_USAGE, "unknown %s '%s'; here that is '%s'", what, typed,
			       habit_remedy(typed));
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
		str_vec_add(&names, action_table[action].name);
	for (enum option option = 0; *dash && option < OPTION_COUNT; option++)
		if (option_table[option].help)
			str_vec_add(&names, option_table[option].name);
	const char *nearest = nearest_name(name, &names);
	if (nearest)
		return err_new(ERR_USAGE, "unknown %s '%s'; did you mean '%s%s'?", what, typed,
			       dash, nearest);
	return err_new(ERR_USAGE, "unknown %s '%s'; 'sonde help%s%s' lists them", what, typed,
		       dash[0] ? " " : "",
		       known	 ? action_table[known].name
		       : dash[0] ? "ACTION"
				 : "");
}

// With `help`, another action is the topic: "sonde collect -help" and "sonde -help collect".
static struct err *action_take(struct parser *parser, enum action action, const char *attached)
{
	struct arguments *out = parser->out;
	if (out->action && (action == ACTION_HELP) != (out->action == ACTION_HELP)) {
		str_replace(
			&out->subject,
			str_dup(action_table[action == ACTION_HELP ? out->action : action].name));
		out->action = ACTION_HELP;
		parser->at = parser->end;
		return NULL;
	}
	if (out->action)
		return err_new(ERR_USAGE, "'%s' and '%s' are both actions; run one at a time",
			       action_table[out->action].name, action_table[action].name);
	out->action = action;
	if (attached)
		out->subject = str_dup(attached);
	return NULL;
}

static struct err *value_check(const struct option_info *info, const char *value)
{
	SCOPED(str_vec_deinit) struct str_vec choices = { 0 };
	SCOPED_FREE char *what = str_format("-%s", info->name);
	if (!*value)
		return err_new(ERR_USAGE, "-%s has an empty value; write -%s %s", info->name,
			       info->name, info->value);
	str_vec_split(&choices, info->choices ? info->choices : "", " ");
	return !info->choices || str_vec_has(&choices, value)
		       ? NULL
		       : nearest_error(what, value, &choices);
}

static bool choices_need_result(enum option option)
{
	return option == OPT_METRIC || option == OPT_SORT_ASC || option == OPT_SORT_DESC ||
	       option == OPT_COLUMN;
}

// Where the value was forgotten, the next option must not stand in for it. '=' gives any value.
static bool value_follows(const struct parser *parser, const struct option_info *info)
{
	if (parser->at == parser->end || str_eq(*parser->at, "--"))
		return false;
	bool typographic;
	const char *rest = *parser->at + dashes(*parser->at, &typographic);
	SCOPED_FREE char *name = str_from(rest, strcspn(rest, "="));
	return !info->help || rest == *parser->at ||
	       (!action_by_name(name) && option_by_name(name) == OPTION_COUNT);
}

static struct err *option_take(struct parser *parser, enum option option, const char *name,
			       const char *value)
{
	const struct option_info *info = &option_table[option];
	struct arguments *out = parser->out;
	if (info->value && !value && !value_follows(parser, info))
		return err_new(ERR_USAGE, "-%s lacks its value; write -%s %s", name, name,
			       *info->value ? info->value : "VALUE");
	if (info->value && !value)
		value = *parser->at++;
	if (!info->help) {
		VEC_PUSH(&out->notes,
			 str_format("VTune's option -%s means nothing here, and is ignored", name));
		return NULL;
	}
	if (!info->value && value)
		return err_new(ERR_USAGE, "-%s takes no value; write it alone", name);
	if (value && str_eq(value, "?") && !choices_need_result(option)) {
		out->asks_choices = true;
		out->asked = option;
		return NULL;
	}
	if (value)
		TRY(value_check(info, value));
	if (!value || !habit_take(out, option, value))
		str_vec_add(&out->values[option], value ? value : "");
	return NULL;
}

static struct err *dashed_take(struct parser *parser, const char *word)
{
	bool typographic;
	const char *rest = word + dashes(word, &typographic);
	SCOPED_FREE char *name = str_from(rest, strcspn(rest, "="));
	const char *value = rest[strlen(name)] ? rest + strlen(name) + 1 : NULL;
	if (typographic)
		VEC_PUSH(&parser->out->notes,
			 str_format("read the typographic dash in '%s' as a plain one", word));
	if (!*rest && !str_eq(word, "-")) {
		while (parser->at < parser->end)
			str_vec_add(&parser->out->program, *parser->at++);
		return NULL;
	}
	enum action action = action_by_name(name);
	enum option option = option_by_name(name);
	if (action)
		return action_take(parser, action, value);
	if (parser->out->action == ACTION_HELP && !parser->out->subject && !value &&
	    parser->at == parser->end && option < OPTION_COUNT && option_table[option].help) {
		parser->out->subject = MEM_TAKE(name); // "sonde help -duration"
		return NULL;
	}
	return option < OPTION_COUNT ? option_take(parser, option, name, value)
				     : unknown_name(parser->out->action, "-", name);
}

static struct err *bare_take(struct parser *parser, const char *word)
{
	struct arguments *out = parser->out;
	if (!out->action) {
		enum action action = action_by_name(word);
		return action ? action_take(parser, action, NULL)
			      : unknown_name(ACTION_NONE, "", word);
	}
	if (!out->subject && (action_table[out->action].subject || out->action == ACTION_HELP)) {
		out->subject = str_dup(word);
		return NULL;
	}
	if (out->action == ACTION_HELP) // "sonde -help collect hotspots"
		return NULL;
	for (parser->at--; parser->at < parser->end;)
		str_vec_add(&out->program, *parser->at++);
	return NULL;
}

static struct err *repeats_check(const struct arguments *arguments, enum option option)
{
	const struct str_vec *values = &arguments->values[option];
	if (option_repeats(option, arguments->action))
		return NULL;
	for (size_t i = 1; i < values->len; i++)
		if (!str_eq(values->at[0], values->at[i]))
			return err_new(ERR_USAGE, "-%s is given twice, as '%s' and '%s'; give one",
				       option_table[option].name, values->at[0], values->at[i]);
	return NULL;
}

static struct err *whole_check(struct arguments *arguments)
{
	const char *action = action_table[arguments->action].name;
	if (arguments->subject && str_eq(arguments->subject, "?")) {
		arguments->asks_choices = true;
		arguments->asked = OPTION_COUNT;
	}
	if (arguments->asks_choices || arguments->action == ACTION_HELP)
		return NULL;
	if (!arguments->action)
		return err_new(ERR_USAGE, "no action is given; begin with one like 'sonde collect "
					  "hotspots', or see 'sonde help'");
	if (arguments->action == ACTION_REPORT && arguments->values[OPT_RESULT_DIR].len == 2 &&
	    arguments->subject && str_eq(arguments->subject, "hotspots"))
		arguments->action = ACTION_DIFF;
	for (enum option option = 0; option < OPTION_COUNT; option++)
		TRY(repeats_check(arguments, option));
	for (enum option option = 0; option < OPTION_COUNT; option++)
		if (argument(arguments, option) && !option_applies(option, arguments->action))
			return err_new(ERR_USAGE,
				       "-%s is no option of '%s'; 'sonde help %s' lists those",
				       option_table[option].name, action, action);
	if (arguments->program.len && arguments->action != ACTION_COLLECT)
		return err_new(ERR_USAGE,
			       "'%s' does not know what to do with '%s'; write 'sonde %s', or see "
			       "'sonde help %s'",
			       action, arguments->program.at[0],
			       action_table[arguments->action].usage, action);
	if (action_table[arguments->action].subject && !arguments->subject)
		return err_new(ERR_USAGE,
			       "'%s' lacks its %s; write 'sonde %s %s', or see 'sonde help %s'",
			       action, action_table[arguments->action].subject, action,
			       arguments->action == ACTION_COMMAND  ? "status"
			       : arguments->action == ACTION_IMPORT ? "perf.data"
								    : "hotspots",
			       action);
	return NULL;
}

struct err *arguments_parse(struct arguments *arguments, size_t count, char *const *words)
{
	struct parser parser = { arguments, words, words + count };
	*arguments = (struct arguments){ .action = count ? ACTION_NONE : ACTION_HELP };
	while (parser.at < parser.end) {
		const char *word = *parser.at++;
		bool is_stdin = arguments->action == ACTION_IMPORT && str_eq(word, "-");
		TRY(is_dashed(word) && !is_stdin ? dashed_take(&parser, word)
						 : bare_take(&parser, word));
	}
	return whole_check(arguments);
}

void arguments_deinit(struct arguments *arguments)
{
	free(arguments->subject);
	ARRAY_EACH(values, arguments->values)
		str_vec_deinit(values);
	str_vec_deinit(&arguments->program);
	str_vec_deinit(&arguments->notes);
}

struct err *argument_seconds(const struct arguments *arguments, enum option option, uint64_t *ns)
{
	const char *text = argument(arguments, option);
	if (!text || str_eq(text, "unlimited"))
		return NULL;
	char *end;
	double seconds = strtod(text, &end);
	if (*end || !(seconds >= 0.001 && seconds <= SECONDS_MAX))
		return err_new(ERR_USAGE,
			       "-%s cannot be '%s'; give a number of seconds, from 0.001 to %.0f",
			       option_table[option].name, text, SECONDS_MAX);
	*ns = (uint64_t)(seconds * 1e9);
	return NULL;
}

struct err *argument_count(const struct arguments *arguments, enum option option, size_t *value)
{
	const char *text = argument(arguments, option);
	if (!text)
		return NULL;
	if (text[strspn(text, "0123456789")] || !text[strspn(text, "0")])
		return err_new(ERR_USAGE, "-%s cannot be '%s'; give a whole number from 1 up",
			       option_table[option].name, text);
	*value = strtoull(text, NULL, 10);
	return NULL;
}
