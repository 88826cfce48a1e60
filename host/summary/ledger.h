// A ledger is a JSON object of sums and of lists of rows, which two streams can simply add up.
// A row's texts are its identity. Of a number whose key starts with "peak_", the greater counts.
#pragma once

#include "host/summary/sheet.h"

// Adds to a number, which is made if it is absent.
void ledger_add(json_t *object, const char *key, double value);
void ledger_count(json_t *object, const char *key, uint64_t count);

// Appends a row to a list, from keys and their texts up to a NULL. The ledger owns it.
__attribute__((sentinel)) json_t *ledger_row(json_t *ledger, const char *list, ...);

// Each row of `part` that has a "host" gets this one. `index` is an object that starts empty, as
// the ledger does, and finds its rows from one call to the next.
void ledger_merge(json_t *ledger, json_t *index, const json_t *part, const char *host);

// Sorts a list by a number, the greatest first, and keeps the first `most`.
void ledger_rank(json_t *ledger, const char *list, const char *key, size_t most);
