// The actions that read a result: report, export and finalize.
#include "host/base/text.h"
#include "host/cli/destination.h"
#include "host/cli/viewing.h"
#include "host/export/export.h"
#include "host/finalize/finalize.h"
#include "host/report/source_file.h"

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
	if (is_export && argument(arguments, OPT_CSV_DELIMITER))
		console_note(invocation->console, "-csv-delimiter has no effect on the %s format",
			     report->name);
	if (argument(arguments, OPT_ARGUMENTS) && report->traits & HAS_NO_COMMAND_LINE)
		console_note(invocation->console,
			     "-arguments adds no command line to the %s format, which has no place "
			     "for one",
			     report->name);
	ARRAY_EACH(entry, options)
		if (entry->unused && argument(arguments, entry->option))
			console_note(invocation->console,
				     "-%s has no effect on the %s format, whose reader does that",
				     option_table[entry->option].name, report->name);
}

static void unused_source_note(const struct invocation *invocation, const struct report *report)
{
	const struct arguments *arguments = invocation->arguments;
	bool is_asked = argument(arguments, OPT_SOURCE);
	if (is_asked && !(report->traits & TAKES_SOURCE))
		console_note(
			invocation->console,
			"-source has no effect on the %s format, which has no place for source "
			"text; html has",
			report->name);
	if (!is_asked && report->traits & TAKES_SOURCE &&
	    argument(arguments, OPT_SOURCE_SEARCH_DIR))
		console_note(invocation->console,
			     "-source-search-dir has no effect without -source, which puts source "
			     "text into the page");
}

static void sources_list(const struct source_log *log, struct console *console)
{
	for (size_t i = 0; i < log->taken.len; i++)
		console_note(console, "embedded source text from %s", log->taken.at[i]);
	for (size_t i = 0; i < log->refused.len; i++)
		console_note(
			console,
			"warning: left out %s: debug information names it, and it is no source "
			"file of a known language",
			log->refused.at[i]);
	if (!log->taken.len)
		console_note(console, "no source text was embedded; build with -g, and name the "
				      "sources' folder with -source-search-dir");
}

static struct err *view(struct invocation *invocation, const struct report *report,
			struct output output)
{
	const struct arguments *arguments = invocation->arguments;
	SCOPED(viewing_close) struct viewing viewing = { 0 };
	SCOPED(destination_close) struct destination destination = DESTINATION_INIT;
	SCOPED(str_vec_deinit) struct str_vec dirs = { 0 };
	SCOPED(source_log_deinit) struct source_log sources = { 0 };
	viewing_dirs(arguments, &dirs);
	TRY(viewing_open(&viewing, invocation, &dirs));
	if (viewing_lists_metrics(&viewing, arguments))
		return NULL;
	if (arguments->action == ACTION_EXPORT && !viewing.request.with_arguments)
		TRY(viewing_redact(&viewing));
	TRY(viewing_ask(&viewing, invocation, report != &report_summary));
	unused_note(invocation, report);
	unused_source_note(invocation, report);
	TRY(destination_open(&destination, arguments, &output));
	if (report->traits & IS_BINARY && isatty(fileno(output.file)))
		return err_new(ERR_USAGE, "the %s format is not text for a terminal; add -o FILE",
			       report->name);
	viewing.request.output = output;
	viewing.request.source_log = &sources;
	TRY(report->print(&viewing.request));
	if (report->traits & TAKES_SOURCE && !viewing.request.no_source)
		sources_list(&sources, invocation->console);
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
	if (argument(invocation->arguments, OPT_SOURCE) &&
	    argument(invocation->arguments, OPT_NO_SOURCE))
		return err_new(ERR_USAGE, "-source and -no-source are both given; give one");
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
	if (argument(invocation->arguments, OPT_SOURCE_SEARCH_DIR))
		console_note(invocation->console, "'finalize' reads no sources; give "
						  "-source-search-dir to the report or export");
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
