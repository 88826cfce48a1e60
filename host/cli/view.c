// The actions that read a result: report, export and finalize.
#include "host/base/nearest.h"
#include "host/base/text.h"
#include "host/cli/destination.h"
#include "host/cli/viewing.h"
#include "host/export/export.h"
#include "host/finalize/finalize.h"

static struct output output_to_stdout(void)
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
	return nearest_error("format", format, &formats);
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

void warnings_print(const struct profile *profile, struct console *console)
{
	size_t i;
	json_t *warning;
	json_array_foreach(json_object_get(profile->summary, "warnings"), i, warning)
		if (json_is_string(warning))
			console_note(console, "note: %s", json_string_value(warning));
}

static void unused_note(const struct invocation *invocation, const struct report *report)
{
	const struct arguments *arguments = invocation->arguments;
	bool is_export = arguments->action == ACTION_EXPORT;
	const struct {
		enum option option;
		bool unused;
	} options[] = {
		{ OPT_GROUP_BY, report->traits & HAS_NO_GROUPS },
		{ OPT_LIMIT, report->traits & HAS_NO_LIMIT },
		{ OPT_SORT_ASC, is_export },
		{ OPT_SORT_DESC, is_export },
		{ OPT_COLUMN, is_export },
	};
	ARRAY_EACH(entry, options)
		if (entry->unused && argument(arguments, entry->option))
			console_note(invocation->console,
				     "-%s has no effect on the %s format, whose reader does that",
				     option_table[entry->option].name, report->name);
}

static struct err *view(struct invocation *invocation, const struct report *report,
			struct output output)
{
	const struct arguments *arguments = invocation->arguments;
	SCOPED(viewing_close) struct viewing viewing = { 0 };
	SCOPED(destination_close) struct destination destination = DESTINATION_INIT;
	SCOPED(str_vec_deinit) struct str_vec dirs = { 0 };
	viewing_dirs(arguments, &dirs);
	TRY(viewing_open_all(&viewing, invocation, &dirs));
	if (viewing_lists_metrics(&viewing, arguments))
		return NULL;
	TRY(viewing_ask(&viewing, invocation, report != &report_summary));
	unused_note(invocation, report);
	TRY(destination_open(&destination, arguments, &output));
	if (report->traits & IS_BINARY && isatty(fileno(output.file)))
		return err_new(ERR_USAGE, "the %s format is not text for a terminal; add -o FILE",
			       report->name);
	viewing.request.output = output;
	TRY(report->print(&viewing.request));
	return destination_finish(&destination);
}

struct err *action_report(struct invocation *invocation)
{
	const struct report *report;
	struct output output;
	TRY(report_find(reports, "report", invocation->arguments->subject, &report));
	TRY(output_from_arguments(invocation->arguments, &output));
	return view(invocation, report, output);
}

struct err *action_export(struct invocation *invocation)
{
	const char *format = argument(invocation->arguments, OPT_FORMAT);
	const struct report *report;
	if (!format)
		return err_new(
			ERR_USAGE,
			"'export' lacks its format; add -format html or -format folded, or see "
			"'sonde help export'");
	TRY(report_find(exports, "export format", format, &report));
	return view(invocation, report, output_to_stdout());
}

struct err *action_finalize(struct invocation *invocation)
{
	SCOPED(search_deinit) struct search search = { 0 };
	SCOPED(result_close) struct result result = { 0 };
	SCOPED(profile_deinit) struct profile profile = { 0 };
	SCOPED(str_vec_deinit) struct str_vec dirs = { 0 };
	viewing_dirs(invocation->arguments, &dirs);
	TRY(search_init(&search, &invocation->arguments->values[OPT_SEARCH_DIR]));
	TRY(result_open_all(&result, &dirs));
	TRY(finalize_result(&result, &search, invocation->console, &profile));
	warnings_print(&profile, invocation->console);
	console_note(invocation->console, "finalized %s: %s samples, %s without a name", result.dir,
		     text_count(json_get_count(profile.summary, "samples")).text,
		     text_count(json_get_count(profile.summary, "unresolved_samples")).text);
	invocation->status = profile_is_partial(&profile) ? EXIT_PARTIAL : EXIT_DONE;
	return NULL;
}
