// A report as rows and columns, and its three renderings.
#pragma once

#include "sonde/buf.h"

enum column_type {
	CELL_TEXT,
	CELL_NUMERAL, // text that is aligned as a number
	CELL_TIME,
};

enum column_use {
	USE_ALWAYS,
	USE_WITH_SHARE, // as text, a time is followed by its share of the total, and a bar
	USE_IF_FILLED,	// as text, it is left out when all its cells are empty or 0
	USE_DATA_ONLY,	// only in CSV and JSON
};

struct table_column {
	const char *title;
	enum column_type type;
	enum column_use use;
};

struct table_cell {
	char *text; // owned, and not yet safe to print
	uint64_t ns;
};

// All zeros is empty. Add every column, then the cells row by row.
struct table {
	VEC(struct table_column) columns;
	VEC(struct table_cell) cells;
	struct u32_vec depths; // of each row, if the first column is a tree
	uint64_t total_ns;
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
void table_add_time(struct table *table, uint64_t ns);
void table_deinit(struct table *table);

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
