// The action `self-check`: tries every analysis over one login, and says what is ready.
#include "host/base/signals.h"
#include "host/base/text.h"
#include "host/base/version.h"
#include "host/cli/fleet.h"
#include "host/cli/request.h"
#include "host/cli/trial.h"
#include "host/pmu/context.h"

#define NAME_COLUMNS 22

struct self_check {
	struct invocation *invocation;
	struct route route;
	struct connection_options way;
	struct connection connection;
	json_t *facts;
	char *dir, *log_path;
	FILE *log;
	VEC(struct verdict) verdicts;
};

static void self_check_deinit(struct self_check *check)
{
	VEC_EACH(verdict, &check->verdicts)
		verdict_deinit(verdict);
	VEC_FREE(&check->verdicts);
	if (check->log)
		fclose(check->log);
	free(check->log_path);
	free(check->dir);
	json_decref(check->facts);
	route_deinit(&check->route);
}

static struct err *log_open(struct self_check *check)
{
	const char *parent = getenv("TMPDIR");
	parent = parent && *parent ? parent : "/tmp";
	SCOPED_FREE char *dir = str_format("%s/sonde-self-check-XXXXXX", parent);
	if (!mkdtemp(dir))
		return err_new(
			ERR_FAILED,
			"cannot make a folder for the log in %s: %s; set TMPDIR to one of yours",
			parent, strerror(errno));
	check->dir = str_dup(dir);
	check->log_path = str_format("%s/log.txt", dir);
	check->log = fopen(check->log_path, "we");
	if (!check->log)
		return err_os(errno, "write %s", check->log_path);
	log_line(check->log, "sonde " SONDE_VERSION ", self-check of %s", check->connection.name);
	json_print(check->facts, check->log);
	return NULL;
}

static struct verdict *verdict_add(struct self_check *check, const char *analysis)
{
	VEC_PUSH(&check->verdicts, { .analysis = analysis });
	return &VEC_LAST(&check->verdicts);
}

static struct err *analyses_try(struct self_check *check)
{
	struct console *console = check->invocation->console;
	check->facts = context_values(check->connection.facts);
	TRY(log_open(check));
	for (size_t i = 0; analysis_at(i); i++) {
		const struct analysis *analysis = analysis_at(i);
		TRY(i ? connection_renew(&check->connection, &check->way, console) : NULL);
		SCOPED_FREE char *result_dir = str_format("%s/%s", check->dir, analysis->suffix);
		fprintf(check->log, "\n==== %s\n", analysis->name);
		TRY(trial_run(&(struct trial){ check->invocation, analysis, &check->connection,
					       result_dir, check->log },
			      verdict_add(check, analysis->name)));
	}
	return NULL;
}

static struct err *target_try(struct self_check *check)
{
	struct console *console = check->invocation->console;
	TRY(route_choose(check->invocation->arguments, &check->route, &check->way));
	check->way.series = true;
	check->way.survey = SURVEY_EVERYTHING;
	for (size_t i = 0; analysis_at(i); i++)
		check->way.survey |= analysis_at(i)->survey;
	console_status(console, "connecting to %s", target_name(check->way.target));
	struct err *err = connection_open(&check->connection, &check->way, console);
	if (!err)
		err = analyses_try(check);
	check->connection.series = false;
	connection_close(&check->connection, FAREWELL_QUIT);
	console->status(console, NULL);
	return err;
}

static json_t *text_or_null(const char *text)
{
	return text ? json_text(text) : json_null();
}

static void verdicts_json_print(const struct self_check *check)
{
	json_t *analyses = json_object();
	VEC_EACH(verdict, &check->verdicts) {
		json_t *notes = json_array();
		VEC_EACH(note, &verdict->notes)
			json_array_append_new(notes, json_text(*note));
		json_object_set_new(analyses, verdict->analysis,
				    json_pack("{s:b, s:o, s:o, s:b, s:o, s:o}", "ready",
					      verdict_is_ready(verdict), "reason",
					      text_or_null(verdict->reason), "remedy",
					      text_or_null(verdict->remedy), "runs", verdict->runs,
					      "evidence", text_or_null(verdict->evidence), "notes",
					      notes));
	}
	SCOPED_JSON json_t *out = json_pack("{s:O, s:o, s:o}", "facts", check->facts, "analyses",
					    analyses, "log", json_text(check->log_path));
	json_print(out, stdout);
}

static size_t ready_count(const struct self_check *check)
{
	size_t count = 0;
	VEC_EACH(verdict, &check->verdicts)
		count += verdict_is_ready(verdict);
	return count;
}

// What several analyses have in common is said once.
static void notes_print(const struct self_check *check, FILE *file)
{
	SCOPED(str_vec_deinit) struct str_vec said = { 0 };
	VEC_EACH(verdict, &check->verdicts) {
		VEC_EACH(note, &verdict->notes) {
			if (str_vec_has(&said, *note))
				continue;
			fputs(said.len ? "" : "\nNotes\n", file);
			log_line(file, "  %s: %s", verdict->analysis, *note);
			str_vec_add(&said, *note);
		}
	}
}

static void text_print(const struct self_check *check, FILE *file)
{
	log_line(file, "On %s, %zu of %zu analyses are ready.", check->connection.name,
		 ready_count(check), check->verdicts.len);
	fputs(ready_count(check) ? "\nReady\n" : "", file);
	VEC_EACH(verdict, &check->verdicts)
		if (verdict_is_ready(verdict))
			log_line(file, "  %-*s%s", NAME_COLUMNS, verdict->analysis,
				 verdict->evidence ? verdict->evidence : "");
	fputs(ready_count(check) < check->verdicts.len ? "\nNot ready\n" : "", file);
	VEC_EACH(verdict, &check->verdicts) {
		if (verdict_is_ready(verdict))
			continue;
		log_line(file, "  %-*s%s", NAME_COLUMNS, verdict->analysis, verdict->reason);
		log_line(file, "  %-*sRemedy: %s", NAME_COLUMNS, "", verdict->remedy);
	}
	notes_print(check, file);
}

struct err *action_self_check(struct invocation *invocation)
{
	SCOPED(self_check_deinit) struct self_check check = { invocation };
	struct output output;
	TRY(output_from_arguments(invocation->arguments, &output));
	if (output.format == FORMAT_CSV)
		return err_new(ERR_USAGE, "a self-check is no table; use -format text or json");
	if (fleet_is_asked(invocation->arguments))
		return fleet_each(invocation, action_self_check);
	signals_defuse_writes();
	// A collection passes stdin on to its program, and would use up what is meant for others.
	if (!freopen("/dev/null", "r", stdin))
		return err_os(errno, "read /dev/null");
	struct err *err = target_try(&check);
	if (err && check.log) {
		log_line(check.log, "sonde: %s", err->message);
		console_note(invocation->console, "the log so far is %s", check.log_path);
	}
	TRY(err);
	fputs("\n==== all\n", check.log);
	text_print(&check, check.log);
	if (output.format == FORMAT_JSON) {
		verdicts_json_print(&check);
	} else {
		text_print(&check, stdout);
		fputc('\n', stdout);
		log_line(stdout, "The log is %s", check.log_path);
	}
	invocation->status = ready_count(&check) ? EXIT_DONE : EXIT_FAILED;
	return NULL;
}
