// `import`: from a perf.data to a result, and its summary.
#include "host/import/import.h"
#include "host/base/signals.h"

#include <signal.h>

#include "host/cli/actions.h"
#include "host/cli/meta.h"
#include "host/cli/request.h"
#include "host/finalize/finalize.h"
#include "host/session/errand.h"

#define ANALYSIS "hotspots"
#define SUFFIX "hs"

struct importing {
	struct remote remote; // first, so that its callback can find the rest
	struct invocation *invocation;
	const char *result_pattern;
	struct route route;
	struct search search;
	struct output output;
	struct result result;
};

static void importing_deinit(struct importing *importing)
{
	free(importing->remote.name);
	route_deinit(&importing->route);
	search_deinit(&importing->search);
	result_close(&importing->result);
}

static struct err *remote_fetch(struct remote *remote, const struct str_vec *paths,
				struct receipt *receipt)
{
	struct importing *importing = (struct importing *)remote;
	return errand_fetch(&importing->route, paths, &importing->result, &importing->search,
			    receipt, importing->invocation->console);
}

static struct err *settings_read(struct importing *importing)
{
	const struct arguments *arguments = importing->invocation->arguments;
	const char *pattern = argument(arguments, OPT_RESULT_DIR);
	struct connection_options way;
	importing->result_pattern = pattern ? pattern : RESULT_DEFAULT_PATTERN;
	route_read(arguments, &importing->route);
	if (!importing->route.target_text && importing->route.sudo)
		importing->route.target_text = str_dup("local");
	if (importing->route.target_text) {
		TRY(route_options(&importing->route, &way));
		importing->remote =
			(struct remote){ remote_fetch, str_dup(target_name(way.target)) };
	}
	TRY(output_from_arguments(arguments, &importing->output));
	TRY(search_init(&importing->search, &arguments->values[OPT_SEARCH_DIR]));
	return result_check_free(importing->result_pattern, SUFFIX);
}

static void overlook(int number)
{
	(void)number;
}

static struct err *convert(struct importing *importing)
{
	const struct arguments *arguments = importing->invocation->arguments;
	SCOPED(conversion_deinit) struct conversion conversion = { 0 };
	SCOPED(str_vec_deinit) struct str_vec title = { 0 };
	struct sigaction before;
	TRY(reader_open(&conversion.reader, arguments->subject, &conversion.recording));
	str_vec_add(&title, str_eq(arguments->subject, "-") ? "perf.data" : arguments->subject);
	SCOPED_JSON json_t *meta = meta_make(arguments, ANALYSIS, &title);
	TRY(result_create(&importing->result, importing->result_pattern, SUFFIX, meta));
	// In a pipeline the first Ctrl-C is meant for perf, which then writes the rest.
	sigaction(SIGINT, NULL, &before);
	if (conversion.reader.is_pipe && before.sa_handler != SIG_IGN)
		sigaction(SIGINT,
			  &(struct sigaction){ .sa_handler = overlook,
					       .sa_flags = (int)(SA_RESETHAND | SA_RESTART) },
			  NULL);
	struct err *err = import_run(&conversion, &importing->result, &importing->search,
				     importing->remote.fetch ? &importing->remote : NULL,
				     importing->invocation->console);
	sigaction(SIGINT, &before, NULL);
	if (err)
		result_discard(&importing->result);
	return err;
}

static struct err *conclude(struct importing *importing)
{
	struct invocation *invocation = importing->invocation;
	SCOPED(profile_deinit) struct profile profile = { 0 };
	SCOPED(query_deinit) struct query query = { 0 };
	TRY(finalize_result(&importing->result, &importing->search, invocation->console, &profile));
	if (profile_is_partial(&profile))
		invocation->status = EXIT_PARTIAL;
	if (argument(invocation->arguments, OPT_NO_SUMMARY)) {
		warnings_print(&profile, invocation->console);
		console_note(invocation->console, "the result is in %s", importing->result.dir);
		return NULL;
	}
	TRY(query_choose_metric(&query, &profile, NULL));
	return report_summary.print(&(struct report_request){ &importing->result, &profile, &query,
							      .output = importing->output,
							      .console = invocation->console });
}

struct err *action_import(struct invocation *invocation)
{
	SCOPED(importing_deinit) struct importing importing = { .invocation = invocation };
	// A closed connection or a full quota is an error to handle, not a reason to die.
	signals_defuse_writes();
	TRY(settings_read(&importing));
	TRY(convert(&importing));
	return conclude(&importing);
}
