// The actions that read a result: report, export and finalize.
#include "host/base/nearest.h"
#include "host/base/text.h"
#include "host/cli/actions.h"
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

// Missing data must show in every report, even a quiet one.
static void loss_print(const struct profile *profile, const struct result *result,
		       struct console *console)
{
	uint64_t lost = json_get_count(profile->summary, "lost_samples");
	if (profile_is_partial(profile) || lost)
		console_note(console,
			     "warning: %s is %s, and %s samples are known to be lost; 'sonde "
			     "report summary' says why",
			     result->dir, profile_is_partial(profile) ? "partial" : "not whole",
			     text_count(lost).text);
}

static struct err *print_to(const char *path, const struct report *report,
			    struct report_request *request)
{
	if (!path || str_eq(path, "-"))
		return report->print(request);
	request->output = (struct output){ .file = fopen(path, "we"),
					   .format = request->output.format,
					   .delimiter = request->output.delimiter };
	if (!request->output.file)
		return err_os(errno, "write %s", path);
	struct err *err = report->print(request);
	bool failed = ferror(request->output.file);
	if ((fclose(request->output.file) != 0 || failed) && !err)
		err = err_os(errno, "write %s", path);
	return err;
}

static struct err *source_object_read(const struct arguments *arguments, struct query *query,
				      struct report_request *request)
{
	const char *object = argument(arguments, OPT_SOURCE_OBJECT);
	request->source_dirs = &arguments->values[OPT_SOURCE_SEARCH_DIR];
	VEC_EACH(dir, request->source_dirs)
		if (access(*dir, R_OK) != 0)
			return err_os(errno, "search %s", *dir);
	if (!object)
		return NULL;
	if (!str_starts(object, "function="))
		return err_new(ERR_USAGE,
			       "-source-object cannot be '%s'; write -source-object function=NAME",
			       object);
	request->function = strchr(object, '=') + 1;
	return query_add_filter(query, object);
}

static struct err *view(struct invocation *invocation, const struct report *report,
			struct output output)
{
	const struct arguments *arguments = invocation->arguments;
	SCOPED(query_deinit) struct query query = { 0 };
	SCOPED(search_deinit) struct search search = { 0 };
	SCOPED(result_close) struct result result = { 0 };
	SCOPED(profile_deinit) struct profile profile = { 0 };
	struct report_request request = { &result, &profile, &query, .output = output,
					  .console = invocation->console };
	TRY(query_from_arguments(arguments, &query));
	TRY(source_object_read(arguments, &query, &request));
	TRY(argument_count(arguments, OPT_LIMIT, &request.limit));
	TRY(search_init(&search, &arguments->values[OPT_SEARCH_DIR]));
	TRY(result_open(&result, argument(arguments, OPT_RESULT_DIR)));
	TRY(finalize_load(&result, &search, invocation->console, &profile));
	TRY(query_choose_metric(&query, &profile, argument(arguments, OPT_METRIC)));
	if (report != &report_summary)
		loss_print(&profile, &result, invocation->console);
	return print_to(argument(arguments, OPT_REPORT_OUTPUT), report, &request);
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
		return err_new(ERR_USAGE, "'export' lacks its format; add -format folded, or see "
					  "'sonde help export'");
	TRY(report_find(exports, "export format", format, &report));
	return view(invocation, report, output_to_stdout());
}

struct err *action_finalize(struct invocation *invocation)
{
	SCOPED(search_deinit) struct search search = { 0 };
	SCOPED(result_close) struct result result = { 0 };
	SCOPED(profile_deinit) struct profile profile = { 0 };
	TRY(search_init(&search, &invocation->arguments->values[OPT_SEARCH_DIR]));
	TRY(result_open(&result, argument(invocation->arguments, OPT_RESULT_DIR)));
	TRY(finalize_result(&result, &search, invocation->console, &profile));
	warnings_print(&profile, invocation->console);
	console_note(invocation->console, "finalized %s: %s samples, %s without a name", result.dir,
		     text_count(json_get_count(profile.summary, "samples")).text,
		     text_count(json_get_count(profile.summary, "unresolved_samples")).text);
	invocation->status = profile_is_partial(&profile) ? EXIT_PARTIAL : EXIT_DONE;
	return NULL;
}
