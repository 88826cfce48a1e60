// A report as rows and columns, and its three renderings.
#pragma once

#include "sonde/buf.h"
#include "sonde/err.h"

// A cell of any column may be text in place of a number; "" there means that it has no value.
enum column_type {
	CELL_TEXT,
	CELL_NUMERAL, // text that is aligned as a number
	CELL_TIME,
	CELL_SHORT_TIME, // as text in a unit that fits, and else to the nanosecond
	CELL_COUNT,
	CELL_ADDRESS,
	CELL_REAL,	  // from here on, cells are real
	CELL_TIME_CHANGE, // in seconds
	CELL_COUNT_CHANGE,
	CELL_PERCENT_CHANGE,
};

enum column_use {
	USE_KEY, // says what a row is about, so that nothing removes it
	USE_ALWAYS,
	USE_WITH_SHARE, // as text, it is followed by its share of the table's total, and a bar
	USE_IF_FILLED,	// as text, it is left out when all its cells are empty or 0
	USE_DATA_ONLY,	// only in CSV and JSON
	USE_NEVER,
};

struct table_column {
	const char *title; // not yet safe to print
	enum column_type type;
	enum column_use use;
	const char *heading; // a shorter title for text, or NULL
};

struct table_cell {
	const char *text; // not yet safe to print; NULL for a number
	union {
		uint64_t ns, count;
		double real;
	};
};

// Rows that stay together, and the one among them that they are sorted by.
struct table_section {
	size_t first, head;
};

// All zeros is empty. Add every column, then the cells row by row.
struct table {
	VEC(struct table_column) columns;
	VEC(struct table_cell) cells;
	struct str_vec owned;
	struct u32_vec depths;		    // of each row, if the first column is a tree
	VEC(struct table_section) sections; // if there are any, every row is in one
	uint64_t total;			    // what shares are of
	bool lists_columns;		    // only the titles are printed
};

enum report_format {
	FORMAT_TEXT,
	FORMAT_CSV,
	FORMAT_JSON,
};

// Where and how a report is printed.
struct output {
	FILE *file;
	enum report_format format;
	char delimiter;
	size_t columns; // of the terminal, or 0 for no limit
	bool colour;
	size_t margin;
};

static inline size_t table_rows(const struct table *table)
{
	return table->columns.len ? table->cells.len / table->columns.len : 0;
}

static inline struct table_cell *table_cell(const struct table *table, size_t row, size_t column)
{
	return &table->cells.at[row * table->columns.len + column];
}

void table_add_column(struct table *table, const char *title, enum column_type type,
		      enum column_use use);
PRINTF_LIKE(2, 3) void table_add_text(struct table *table, const char *format, ...);
void table_add_real(struct table *table, double real); // one that is not finite has no value
void table_end_row(struct table *table);	       // leaves the rest of its cells empty
void table_deinit(struct table *table);

// Borrows the text.
static inline void table_add_name(struct table *table, const char *text)
{
	VEC_PUSH(&table->cells, { .text = text });
}

// Also a time, or an address.
static inline void table_add_count(struct table *table, uint64_t count)
{
	VEC_PUSH(&table->cells, { .count = count });
}

static inline void table_add_time(struct table *table, uint64_t ns)
{
	table_add_count(table, ns);
}

// What the user chose. Each list may be NULL, and an item may hold several names between commas.
struct arrangement {
	const struct str_vec *sort, *columns;
	bool ascending;
};

// Sorts, keeps `limit` rows or sections (0 for all), and picks columns. A tree, or a list that is
// not sorted here, keeps the rows with the greatest share; anything else keeps the first.
MUST_USE struct err *table_arrange(struct table *table, const struct arrangement *arrangement,
				   size_t limit);

void table_print(const struct table *table, const struct output *output);
void table_print_text(const struct table *table, const struct output *output);

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_ACCENT,
	STYLE_ALERT,
};

// The escape sequence that selects a style; "" without colour.
const char *output_style(const struct output *output, enum style style);
