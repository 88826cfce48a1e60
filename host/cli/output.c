// What the actions that print have in common.
#include "host/cli/actions.h"
#include "host/cli/vocabulary.h"

struct output output_to_stdout(void)
{
	return (struct output){ .file = stdout,
				.delimiter = '\t',
				.columns = terminal_columns(STDOUT_FILENO),
				.colour = terminal_has_colour(STDOUT_FILENO) };
}

struct err *output_from_arguments(const struct arguments *arguments, struct output *output)
{
	static const char *const delimiters[] = { "comma", ",", "semicolon", ";", "colon", ":" };
	const char *delimiter = argument(arguments, OPT_CSV_DELIMITER);
	const char *format = argument(arguments, OPT_FORMAT);
	*output = output_to_stdout();
	for (size_t i = 0; delimiter && i < ARRAY_LEN(delimiters); i++)
		if (str_eq(delimiter, delimiters[i]))
			output->delimiter = *delimiters[i | 1];
	SCOPED(str_vec_deinit) struct str_vec formats = { 0 };
	str_vec_split(&formats, "text csv json", " ");
	for (output->format = FORMAT_TEXT; output->format < formats.len; output->format++)
		if (!format || str_eq(format, formats.at[output->format]))
			return NULL;
	SCOPED(terms_deinit) struct terms offered = { 0 };
	SCOPED(terms_deinit) struct terms exported = { 0 };
	terms_of_kinds(&exported, ACTION_EXPORT);
	if (arguments->action == ACTION_REPORT && terms_have(&exported, format))
		return err_new(
			ERR_USAGE,
			"%s is a format of 'export'; write 'sonde export -format %s -o FILE'",
			format, format);
	terms_of_value(&offered, OPT_FORMAT, arguments->action);
	return terms_refuse(&offered, "format", format);
}

struct err *query_from_arguments(const struct arguments *arguments, struct query *query)
{
	const char *inline_mode = argument(arguments, OPT_INLINE_MODE);
	query->no_inlines = inline_mode && str_eq(inline_mode, "off");
	VEC_EACH(list, &arguments->values[OPT_GROUP_BY])
		TRY(query_add_groups(query, *list));
	VEC_EACH(filter, &arguments->values[OPT_FILTER])
		TRY(query_add_filter(query, *filter));
	VEC_EACH(range, &arguments->values[OPT_TIME_FILTER])
		TRY(query_add_range(query, *range));
	return NULL;
}

void json_print(const json_t *value, FILE *file)
{
	json_dumpf(value, file, JSON_INDENT(2) | JSON_REAL_PRECISION(12) | JSON_ENSURE_ASCII);
	fputc('\n', file);
}

void warnings_print(const struct profile *profile, struct console *console)
{
	size_t i;
	json_t *warning;
	json_array_foreach(json_object_get(profile->summary, "warnings"), i, warning)
		if (json_is_string(warning))
			console_note(console, "note: %s", json_string_value(warning));
}
