// What ran, where its time went, and how far the numbers can be trusted.
#include "host/report/summary.h"

#include "host/base/text.h"
#include "host/report/report.h"

#define UNSAMPLED_MATTERS_S 0.02
#define TOP_FUNCTIONS 10
#define LISTED_MARKS 20
#define LISTED_SENTENCES 20 // of a summary of many streams

static void subject_put(struct buf *title, const json_t *subject)
{
	const char *kind = json_get_text(subject, "kind");
	if (str_eq(kind, "attached") && !json_object_get(subject, "pid"))
		buf_format(title, " %s", json_get_text(subject, "name"));
	else if (str_eq(kind, "attached"))
		buf_format(title, " %s (process %.0f)", json_get_text(subject, "name"),
			   json_get_number(subject, "pid"));
	else if (str_eq(kind, "system") && str_eq(json_get_text(subject, "cpus"), "all"))
		buf_put_text(title, " the whole system");
	else if (str_eq(kind, "system"))
		buf_format(title, " the whole system, on CPUs %s", json_get_text(subject, "cpus"));
}

static void put_marks(const struct output *output, const json_t *marks)
{
	SCOPED_BUF struct buf list = { 0 };
	for (size_t i = 0; i < MIN(json_array_size(marks), LISTED_MARKS); i++) {
		const json_t *mark = json_array_get(marks, i);
		const char *label = json_get_text(mark, "label");
		buf_format(&list, "%s%.3f s%s%s", i ? ", " : "", json_get_number(mark, "time_s"),
			   *label ? " " : "", label);
	}
	if (json_array_size(marks) > LISTED_MARKS)
		buf_format(&list, ", and %zu more", json_array_size(marks) - LISTED_MARKS);
	if (list.len)
		summary_put_line(output, STYLE_FAINT, "Marks", "%s", buf_text(&list));
}

static void put_times(const struct output *output, const json_t *summary)
{
	double elapsed = json_get_number(summary, "elapsed_s");
	double paused = json_get_number(summary, "paused_s");
	double kept = json_get_number(summary, "ring_buffer_s");
	double cpu_time = json_get_number(summary, "cpu_time_s");
	if (paused > 0)
		summary_put_line(output, STYLE_FAINT, "Elapsed", "%.3f s, of which %.3f s paused",
				 elapsed, paused);
	else if (json_object_get(summary, "program_elapsed_s"))
		summary_put_line(output, STYLE_FAINT, "Elapsed",
				 "%.3f s, of which the program ran for %.3f s", elapsed,
				 json_get_number(summary, "program_elapsed_s"));
	else
		summary_put_line(output, STYLE_FAINT, "Elapsed", "%.3f s", elapsed);
	if (json_get_number(summary, "ring_buffer_begin_s") > 0)
		summary_put_line(output, STYLE_FAINT, "CPU time",
				 "%.3f s, in the ring buffer's last %.1f s", cpu_time,
				 elapsed - json_get_number(summary, "ring_buffer_begin_s"));
	else if (kept > 0 && kept < elapsed && !json_object_get(summary, "ring_buffer_begin_s"))
		summary_put_line(output, STYLE_FAINT, "CPU time",
				 "%.3f s, in the ring buffer's last %g s or so", cpu_time, kept);
	else if (cpu_time > 0 || !json_object_get(summary, "imported"))
		summary_put_line(output, STYLE_FAINT, "CPU time",
				 "%.3f s (%.2f CPUs busy on average)", cpu_time,
				 elapsed > paused ? cpu_time / (elapsed - paused) : 0);
	put_marks(output, json_object_get(summary, "marks"));
}

char *summary_title(const json_t *summary)
{
	struct buf title = { 0 };
	size_t i;
	json_t *word;
	buf_format(&title, "%s of", json_get_text(summary, "analysis"));
	json_array_foreach(json_object_get(summary, "command"), i, word) {
		buf_put_text(&title, " ");
		text_put_shell_word(&title, json_is_string(word) ? json_string_value(word) : "");
	}
	subject_put(&title, json_object_get(summary, "subject"));
	return buf_take_text(&title);
}

// Where the program's end is what ended the sampling, that is said once.
static char *end_text(const json_t *summary)
{
	const char *reason = json_get_text(summary, "stop_reason");
	const char *program = json_get_text(summary, "program_end");
	if (str_starts(program, reason))
		return str_dup(program);
	return str_format("%s%s%s", reason, *program ? "; " : "", program);
}

static void put_heading(const struct output *output, const json_t *summary)
{
	SCOPED_FREE char *title = summary_title(summary);
	SCOPED_FREE char *safe = text_safe(title);
	SCOPED_BUF struct buf fitted = { 0 };
	text_put_fitted(&fitted, safe, output->columns ? output->columns : 200);
	fprintf(output->file, "%s%s%s\n\n", output_style(output, STYLE_STRONG), buf_text(&fitted),
		output_style(output, STYLE_PLAIN));

	bool partial = str_eq(json_get_text(summary, "status"), "partial");
	summary_put_targets(output, summary);
	summary_put_members(output, summary);
	SCOPED_FREE char *end = end_text(summary);
	bool is_unusual = partial || json_get_number(summary, "exit_code") != 0 ||
			  json_array_size(json_object_get(summary, "left_running"));
	summary_put_line(output, is_unusual ? STYLE_ALERT : STYLE_FAINT, "Ended", "%s%s", end,
			 partial ? "; the result is partial" : "");
	put_times(output, summary);
}

// `rows` is how many there were before the limit.
static void put_top_functions(const struct report_request *request, const struct table *table,
			      size_t rows)
{
	struct output output = request->output;
	output.margin = SUMMARY_MARGIN;
	if (!rows ||
	    (!json_get_count(request->profile->summary, "samples") &&
	     json_get_number(request->profile->summary, "cpu_time_s") < UNSAMPLED_MATTERS_S))
		return;
	fputc('\n', output.file);
	table_print_text(table, &output);
	if (rows > table_rows(table))
		fprintf(output.file, "%*s%s... and %s more%s\n", SUMMARY_MARGIN, "",
			output_style(&output, STYLE_FAINT),
			text_count(rows - table_rows(table)).text,
			output_style(&output, STYLE_PLAIN));
}

static void put_sentences(const struct output *output, enum style style, const char *label,
			  const json_t *sentences, size_t most)
{
	size_t i;
	json_t *sentence;
	json_array_foreach(sentences, i, sentence) {
		fputs(i ? "" : "\n", output->file);
		if (i == most) {
			summary_put_line(output, style, "",
					 "... and %zu more, which -format json lists",
					 json_array_size(sentences) - most);
			return;
		}
		summary_put_line(output, style, label, "%s",
				 json_is_string(sentence) ? json_string_value(sentence) : "");
	}
}

static void put_next(const struct report_request *request)
{
	const struct output *output = &request->output;
	const Pb__Profile *table = request->profile->table;
	const char *dir = request->result->dir;
	SCOPED_BUF struct buf quoted = { 0 };
	SCOPED_BUF struct buf page = { 0 };
	SCOPED_BUF struct buf all = { 0 };
	size_t len = strlen(dir);
	while (len && dir[len - 1] == '/')
		len--;
	SCOPED_FREE char *page_name = !len || dir[len - 1] == '.'
					      ? str_dup("profile.html")
					      : str_format("%.*s.html", (int)len, dir);
	text_put_shell_word(&quoted, dir);
	for (size_t i = 0; i < request->result->more_dirs.len; i++) {
		buf_put_text(&quoted, " -r ");
		text_put_shell_word(&quoted, request->result->more_dirs.at[i]);
		buf_format(&all, ", %s", request->result->more_dirs.at[i]);
	}
	text_put_shell_word(&page, page_name);
	fputc('\n', output->file);
	summary_put_line(output, STYLE_FAINT, "Result", "%s%s", dir, buf_text(&all));
	if (!json_get_count(request->profile->summary, "samples") && !table->n_hit_event)
		return;
	summary_put_line(output, STYLE_FAINT, "Next", "sonde report %s -r %s",
			 json_object_get(request->profile->summary, "events") && table->n_hit_event
				 ? "hw-events"
				 : "top-down",
			 buf_text(&quoted));
	summary_put_line(output, STYLE_FAINT, "", "sonde export -format html -r %s -o %s",
			 buf_text(&quoted), buf_text(&page));
}

static bool is_narrowed(const struct query *query)
{
	return query->filters.len || query->ranges.len;
}

static struct err *print_text(const struct report_request *request)
{
	const struct output *output = &request->output;
	const json_t *summary = request->profile->summary;
	size_t most = json_object_get(summary, "members") ? LISTED_SENTENCES : SIZE_MAX;
	size_t limit = request->limit ? request->limit : TOP_FUNCTIONS;
	bool sorts = request->arrangement.sort && request->arrangement.sort->len;
	SCOPED(table_deinit) struct table top = { 0 };
	size_t rows = hotspots_table(request->profile, request->query, sorts ? 0 : limit, &top);
	TRY(table_arrange(&top, &request->arrangement, limit));
	if (top.lists_columns) {
		table_print(&top, output);
		return NULL;
	}
	if (is_narrowed(request->query))
		report_note_misses(request, rows);
	put_heading(output, summary);
	summary_put_metrics(output, summary);
	summary_put_tables(output, summary);
	put_top_functions(request, &top, rows);
	summary_put_unavailable(output, summary);
	summary_put_receipt(output, summary);
	put_sentences(output, STYLE_ALERT, "Warning", json_object_get(summary, "warnings"), most);
	put_sentences(output, STYLE_ACCENT, "Advice", json_object_get(summary, "advice"), most);
	put_next(request);
	return NULL;
}

// One row for each value, named by its path in the JSON. A table's cells are five levels deep.
static void flatten(struct table *table, const char *path, json_t *value,
		    int levels) // NOLINT(misc-no-recursion)
{
	const char *key;
	size_t index;
	json_t *child;
	if (json_is_object(value) && levels) {
		json_object_foreach(value, key, child) {
			SCOPED_FREE char *below = str_format("%s%s%s", path, *path ? "." : "", key);
			flatten(table, below, child, levels - 1);
		}
	} else if (json_is_array(value) && levels) {
		json_array_foreach(value, index, child) {
			SCOPED_FREE char *below = str_format("%s.%zu", path, index);
			flatten(table, below, child, levels - 1);
		}
	} else {
		SCOPED_FREE char *literal = mem_check(json_dumps(value, JSON_ENCODE_ANY));
		table_add_text(table, "%s", path);
		if (json_is_real(value))
			table_add_text(table, "%.6f", json_real_value(value));
		else
			table_add_text(table, "%s",
				       json_is_string(value) ? json_string_value(value)
				       : json_is_null(value) ? ""
							     : literal);
	}
}

static struct err *print(const struct report_request *request)
{
	SCOPED(table_deinit) struct table table = { 0 };
	if (is_narrowed(request->query))
		console_note(request->console, "the summary is of the whole run; %s",
			     request->output.format == FORMAT_TEXT
				     ? "filters narrow only its table of hotspots"
				     : "'sonde report hotspots' takes filters");
	if (request->output.format == FORMAT_TEXT)
		return print_text(request);
	if (request->output.format == FORMAT_JSON) {
		json_dumpf(request->profile->summary, request->output.file,
			   JSON_INDENT(2) | JSON_REAL_PRECISION(12) | JSON_ENSURE_ASCII);
		fputc('\n', request->output.file);
		return NULL;
	}
	table_add_column(&table, "Metric Name", CELL_TEXT, USE_KEY);
	table_add_column(&table, "Metric Value", CELL_TEXT, USE_ALWAYS);
	flatten(&table, "", request->profile->summary, 5);
	return report_print(request, &table);
}

const struct report report_summary = { "summary", "the run, its top functions and its receipt",
				       print };
