// The summary's labelled lines, and an analysis's own metrics and tables, as text.
#include <math.h>

#include "host/base/text.h"
#include "host/report/summary.h"

#define LABEL_COLUMNS 10
#define WRAP_COLUMNS 100
#define NAME_COLUMNS 30
#define VALUE_COLUMNS 15
#define BAR_COLUMNS 20

void summary_put_wrapped(const struct output *output, size_t indent, const char *text)
{
	SCOPED_FREE char *safe = text_safe(text);
	size_t width = output->columns ? MIN(output->columns, WRAP_COLUMNS) : SIZE_MAX;
	size_t at = indent;
	for (char *rest = safe; rest;) {
		const char *word = strsep(&rest, " ");
		size_t columns = text_columns(word);
		if (word != safe && at + 1 + columns > width)
			at = (size_t)fprintf(output->file, "\n%*s", (int)indent, "") - 1;
		else if (word != safe)
			at += (size_t)fprintf(output->file, " ");
		fputs(word, output->file);
		at += columns;
	}
	fputc('\n', output->file);
}

void summary_put_line(const struct output *output, enum style style, const char *label,
		      const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	fprintf(output->file, "%*s%s%-*s%s", SUMMARY_MARGIN, "", output_style(output, style),
		LABEL_COLUMNS, label, output_style(output, STYLE_PLAIN));
	summary_put_wrapped(output, SUMMARY_MARGIN + LABEL_COLUMNS, text);
}

// Without its unit. The caller frees it.
static char *value_text(const json_t *value, const char *unit)
{
	double number = json_number_value(value);
	if (json_is_string(value))
		return str_dup(json_string_value(value));
	if (json_is_integer(value))
		return str_dup(text_count((uint64_t)json_integer_value(value)).text);
	if (!json_is_real(value))
		return str_dup("-");
	return str_format("%.*f", str_eq(unit, "%") || fabs(number) >= 1000 ? 1 : 3, number);
}

static void put_metric(const struct output *output, const char *name, const json_t *value,
		       const json_t *details)
{
	const char *unit = json_get_text(details, "unit");
	const json_t *coverage = json_object_get(details, "coverage");
	const char *note = json_get_text(details, "note");
	bool flagged = *json_get_text(details, "flag");
	size_t indent = 2 * MIN(json_get_count(details, "level"), 4);
	SCOPED_FREE char *safe_name = text_safe(name);
	SCOPED_FREE char *number = value_text(value, unit);
	SCOPED_BUF struct buf line = { 0 };
	text_put_spaces(&line, SUMMARY_MARGIN + indent);
	buf_format(&line, "%s%s", output_style(output, flagged ? STYLE_ALERT : STYLE_PLAIN),
		   safe_name);
	size_t used = indent + text_columns(safe_name) + strlen(number);
	text_put_spaces(&line, MAX(NAME_COLUMNS + VALUE_COLUMNS, used + 1) - used);
	text_put_safe(&line, number);
	buf_put_text(&line, " ");
	text_put_safe(&line, unit);
	if (str_eq(unit, "%")) {
		buf_format(&line, " %s",
			   output_style(output, flagged ? STYLE_ALERT : STYLE_ACCENT));
		text_put_bar(&line, MIN(MAX(json_number_value(value), 0), 100) / 100, BAR_COLUMNS);
	} else if (coverage || *note) {
		text_put_spaces(&line, BAR_COLUMNS + 2 - MIN(strlen(unit), BAR_COLUMNS));
	}
	if (coverage)
		buf_format(&line, " %scounted %.0f%% of the time",
			   output_style(output, STYLE_FAINT), 100 * json_number_value(coverage));
	if (*note) {
		buf_format(&line, "%s %s", coverage ? ";" : "", output_style(output, STYLE_FAINT));
		text_put_safe(&line, note);
	}
	while (VEC_LAST(&line) == ' ')
		line.len--;
	fprintf(output->file, "%s%s\n", buf_text(&line), output_style(output, STYLE_PLAIN));
}

void summary_put_metrics(const struct output *output, const json_t *summary)
{
	json_t *metrics = json_object_get(summary, "metrics");
	json_t *all_details = json_object_get(summary, "metric_details");
	const char *name;
	json_t *value;
	bool first = true;
	fputs(json_object_size(metrics) ? "\n" : "", output->file);
	json_object_foreach(metrics, name, value)
		put_metric(output, name, value, json_object_get(all_details, name));
	json_object_foreach(all_details, name, value) {
		if (!*json_get_text(value, "flag"))
			continue;
		fputs(first ? "\n" : "", output->file);
		summary_put_line(output, STYLE_ALERT, "Flagged", "%s: %s", name,
				 json_get_text(value, "flag"));
		first = false;
	}
}

static void put_table(const struct output *output, const json_t *sheet)
{
	const json_t *columns = json_object_get(sheet, "columns");
	const json_t *rows = json_object_get(sheet, "rows");
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED_FREE char *title = text_safe(json_get_text(sheet, "title"));
	struct output indented = *output;
	size_t i;
	size_t j;
	json_t *column;
	json_t *row;
	indented.margin = SUMMARY_MARGIN;
	json_array_foreach(columns, j, column) {
		bool is_text = json_is_string(json_array_get(json_array_get(rows, 0), j));
		table_add_column(&table, json_get_text(column, "title"),
				 is_text ? CELL_TEXT : CELL_NUMERAL, USE_ALWAYS);
	}
	json_array_foreach(rows, i, row) {
		json_array_foreach(columns, j, column) {
			const json_t *cell = json_array_get(row, j);
			const char *unit =
				json_is_number(cell) ? json_get_text(column, "unit") : "";
			SCOPED_FREE char *text = value_text(cell, unit);
			table_add_text(&table, "%s%s%s", text, strlen(unit) > 1 ? " " : "", unit);
		}
	}
	if (!table_rows(&table))
		return;
	fprintf(output->file, "\n%*s%s%s%s\n", SUMMARY_MARGIN, "",
		output_style(output, STYLE_FAINT), title, output_style(output, STYLE_PLAIN));
	table_print_text(&table, &indented);
}

void summary_put_tables(const struct output *output, const json_t *summary)
{
	size_t i;
	json_t *table;
	json_array_foreach(json_object_get(summary, "tables"), i, table)
		put_table(output, table);
}

// One line for each reason.
void summary_put_unavailable(const struct output *output, const json_t *summary)
{
	SCOPED_JSON json_t *by_reason = json_object();
	const char *key;
	json_t *value;
	json_object_foreach(json_object_get(summary, "unavailable"), key, value) {
		const char *reason = json_is_string(value) ? json_string_value(value) : "";
		const char *names = json_get_text(by_reason, reason);
		json_object_set_new(by_reason, reason,
				    json_sprintf("%s%s%s", names, *names ? ", " : "", key));
	}
	fputs(json_object_size(by_reason) ? "\n" : "", output->file);
	json_object_foreach(by_reason, key, value)
		summary_put_line(output, STYLE_FAINT, "Missing", "%s %s unavailable: %s",
				 json_string_value(value),
				 strstr(json_string_value(value), ", ") ? "are" : "is", key);
}
