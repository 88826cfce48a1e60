// A function's lines, each with its time.
#include <strings.h>

#include "host/report/annotate.h"
#include "host/report/source_file.h"
#include "sonde/map.h"

// Lines further than this from any sample are left out.
#define CONTEXT_LINES 60

struct timed_line {
	uint32_t line;
	size_t row;
};

VEC_DECLARE(timed_lines, struct timed_line);

static int line_compare(const void *a, const void *b)
{
	return ORDER(((const struct timed_line *)a)->line, ((const struct timed_line *)b)->line);
}

struct listing {
	const struct report_request *request;
	struct table *table;
	const struct nodes *rows;
};

static void row_add(const struct listing *listing, uint32_t line, const struct str_vec *text,
		    size_t row, const char *file)
{
	struct table *table = listing->table;
	table_add_text(table, "%.0u", line);
	table_add_text(table, "%s",
		       !line		   ? "[no line]"
		       : line <= text->len ? text->at[line - 1]
					   : "");
	weight_cells_add(table, listing->request->profile, listing->rows, row);
	table_add_text(table, "%s", path_base(file));
}

// The function's end is not recorded. A line that closes a block at its own indentation is.
static bool closes_function(const char *line, const char *opening)
{
	size_t indent = strspn(line, " ");
	return indent <= strspn(opening, " ") &&
	       (line[indent] == '}' || strncasecmp(line + indent, "end", 3) == 0);
}

static void file_add(const struct listing *listing, uint32_t function, uint32_t file,
		     struct timed_lines *timed)
{
	const struct report_request *request = listing->request;
	const Pb__Profile *in = request->profile->table;
	const char *path = profile_text(request->profile, file);
	SCOPED(str_vec_deinit) struct str_vec text = { 0 };
	VEC_SORT(timed, line_compare);
	if (*path && timed->len && !request->no_source)
		source_file_read(request, file, VEC_LAST(timed).line, &text);
	uint32_t declared =
		in->function_file[function] == file && in->function_line[function] <= text.len
			? in->function_line[function]
			: 0;
	uint32_t next = declared; // the first line that is not shown yet
	VEC_EACH(entry, timed) {
		uint32_t from = entry->line - MIN(entry->line, CONTEXT_LINES);
		for (uint32_t line = MAX(next, from);
		     next && line < entry->line && line <= text.len; line++)
			row_add(listing, line, &text, ROW_NONE, path);
		row_add(listing, entry->line, &text, entry->row, path);
		next = MAX(next, entry->line ? entry->line + 1 : 0);
	}
	for (uint32_t line = next;
	     declared && line > declared && line <= text.len && line < next + CONTEXT_LINES;
	     line++) {
		if (line - 1 > declared &&
		    closes_function(text.at[line - 2], text.at[declared - 1]))
			break;
		row_add(listing, line, &text, ROW_NONE, path);
	}
}

struct err *annotate_source(const struct report_request *request, struct table *table)
{
	const Pb__Profile *in = request->profile->table;
	SCOPED(map_deinit) struct map shown = { 0 };
	struct nodes rows = { 0 };
	TRY(annotate_rows(request, GROUP_SOURCE_LINE, &rows, table));
	table_add_column(table, "Source Line", CELL_NUMERAL, USE_KEY);
	table_add_column(table, "Source", CELL_TEXT, USE_KEY);
	weight_columns_add(table, request->profile, request->query, &rows);
	table_add_column(table, "Source File", CELL_TEXT, USE_DATA_ONLY);
	bool has_lines = false;
	// Overloads share a name, and a function's code may come from several files.
	VEC_EACH(first, &rows) {
		uint32_t function = in->location_function[first->subject.location];
		uint32_t file = in->location_file[first->subject.location];
		struct timed_lines timed = { 0 };
		if (map_claim(&shown, function, file)->value++)
			continue;

		VEC_EACH(row, &rows)
			if (in->location_function[row->subject.location] == function &&
			    in->location_file[row->subject.location] == file)
				VEC_PUSH(&timed, { in->location_line[row->subject.location],
						   (size_t)(row - rows.at) });
		file_add(&(struct listing){ request, table, &rows }, function, file, &timed);
		has_lines |= file != 0;
		VEC_FREE(&timed);
	}
	nodes_deinit(&rows);
	if (shown.len > 1)
		VEC_LAST(&table->columns).use = USE_ALWAYS;
	if (!has_lines)
		return err_new(
			ERR_FAILED,
			"%s has no line information; build it with -g, or give its debug file with "
			"-search-dir, or see its instructions with -group-by address",
			request->function);
	return NULL;
}
