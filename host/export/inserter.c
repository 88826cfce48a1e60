#include "host/export/inserter.h"

#include "host/base/text.h"

void insert_check(struct inserter *writer, int status)
{
	if (writer->status == SQLITE_OK && status != SQLITE_DONE)
		writer->status = status;
}

void insert_begin(struct inserter *writer, const char *table, int columns)
{
	SCOPED_FREE char *sql = str_format("INSERT INTO %s VALUES(%.*s)", table, 2 * columns - 1,
					   "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?");
	sqlite3_finalize(writer->insert);
	insert_check(writer, sqlite3_prepare_v2(writer->db, sql, -1, &writer->insert, NULL));
}

static void value_end(struct inserter *writer, int status)
{
	insert_check(writer, status);
	if (writer->column < sqlite3_bind_parameter_count(writer->insert))
		return;
	if (writer->status == SQLITE_OK)
		insert_check(writer, sqlite3_step(writer->insert));
	sqlite3_reset(writer->insert);
	writer->column = 0;
}

void insert_optional(struct inserter *writer, bool is_known, uint64_t number)
{
	writer->column++;
	value_end(writer,
		  is_known ? sqlite3_bind_int64(writer->insert, writer->column, (int64_t)number)
			   : sqlite3_bind_null(writer->insert, writer->column));
}

void insert_number(struct inserter *writer, uint64_t number)
{
	insert_optional(writer, true, number);
}

// The sqlite3 shell prints text as it is, so it is made safe for a terminal here.
void insert_text(struct inserter *writer, const char *text)
{
	value_end(writer, sqlite3_bind_text(writer->insert, ++writer->column,
					    *text ? text_safe(text) : NULL, -1, free));
}

void insert_name(struct inserter *writer, uint32_t string)
{
	insert_text(writer, profile_text(writer->profile, string));
}

void insert_real(struct inserter *writer, double real)
{
	value_end(writer, sqlite3_bind_double(writer->insert, ++writer->column, real));
}
