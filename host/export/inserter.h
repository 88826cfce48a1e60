// Fills the tables of an SQLite database, value by value. A row is inserted with its last value.
#pragma once

#include <sqlite3.h>

#include "host/profile/profile.h"

// After a failure, all calls do nothing.
struct inserter {
	const struct profile *profile;
	sqlite3 *db;
	sqlite3_stmt *insert;
	int column, status;
};

void insert_check(struct inserter *writer, int status);
void insert_begin(struct inserter *writer, const char *table, int columns); // up to 16

void insert_optional(struct inserter *writer, bool is_known, uint64_t number);
void insert_number(struct inserter *writer, uint64_t number);
void insert_real(struct inserter *writer, double real);
void insert_text(struct inserter *writer, const char *text); // NULL for ""
void insert_name(struct inserter *writer, uint32_t string);
