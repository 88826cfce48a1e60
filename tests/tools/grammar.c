// grammar WORD... [';' WORD...]...: checks command lines of sonde's, as far as that takes no target
// and no result. It carries nothing out, and prints the error of each that is wrong.
#include "host/analysis/analysis.h"
#include "host/base/nearest.h"
#include "host/cli/actions.h"
#include "host/cli/vocabulary.h"

// Releases `terms`.
static struct err *term_check(const char *what, const char *word, struct terms *terms)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (size_t i = 0; i < terms->len; i++)
		str_vec_add(&names, terms->at[i].name);
	terms_deinit(terms);
	return !word || !names.len || str_vec_has(&names, word) ? NULL
								: nearest_error(what, word, &names);
}

static struct err *values_check(const struct arguments *arguments, struct console *console)
{
	const struct str_vec *settings = &arguments->values[OPT_KNOB];
	const struct analysis *analysis;
	struct knobs knobs = { 0 };
	struct terms terms = { 0 };
	SCOPED(query_deinit) struct query query = { 0 };
	if (arguments->action == ACTION_COLLECT) {
		TRY(analysis_find(arguments->subject, &analysis));
	} else {
		terms_of_subject(&terms, arguments->action);
		TRY(term_check("subject", arguments->subject, &terms));
	}
	terms_of_value(&terms, OPT_FORMAT, arguments->action);
	TRY(term_check("format", argument(arguments, OPT_FORMAT), &terms));
	for (size_t i = 0; i < settings->len; i++)
		TRY(knobs_set(&knobs, settings->at[i], console));
	return query_from_arguments(arguments, &query);
}

static bool is_accepted(size_t count, char **words)
{
	struct terminal terminal;
	terminal_init(&terminal, true);
	SCOPED(arguments_deinit) struct arguments arguments;
	SCOPED(err_release) struct err *err = arguments_parse(&arguments, count, words);
	if (!err && !arguments.asks_choices)
		err = values_check(&arguments, &terminal.console);
	for (size_t i = 0; err && i < count; i++)
		printf("%s ", words[i]);
	if (err)
		printf("- %s\n", err->message);
	return !err;
}

int main(int argc, char **argv)
{
	int status = EXIT_DONE;
	for (int first = 1, end = 1; end <= argc; end++) {
		if (end < argc && !str_eq(argv[end], ";"))
			continue;
		if (!is_accepted((size_t)(end - first), argv + first))
			status = EXIT_USAGE;
		first = end + 1;
	}
	return status;
}
