#include "host/summary/ledger.h"

#include "sonde/buf.h"

void ledger_add(json_t *object, const char *key, double value)
{
	double before = json_get_number(object, key);
	json_object_set_new(
		object, key,
		json_real(str_starts(key, "peak_") ? MAX(before, value) : before + value));
}

void ledger_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key,
			    sheet_integer(json_get_count(object, key) + MIN(count, INT64_MAX)));
}

static json_t *list_of(json_t *ledger, const char *list)
{
	if (!json_is_array(json_object_get(ledger, list)))
		json_object_set_new(ledger, list, json_array());
	return json_object_get(ledger, list);
}

json_t *ledger_row(json_t *ledger, const char *list, ...)
{
	json_t *row = json_object();
	va_list args;
	va_start(args, list);
	for (const char *key; (key = va_arg(args, const char *));)
		json_object_set_new(row, key, json_text(va_arg(args, const char *)));
	va_end(args);
	json_array_append(list_of(ledger, list), row);
	json_decref(row);
	return row;
}

static void numbers_merge(json_t *object, json_t *part)
{
	const char *key;
	json_t *value;
	json_object_foreach(part, key, value) {
		if (json_is_integer(value))
			ledger_count(object, key, json_get_count(part, key));
		else if (json_is_real(value))
			ledger_add(object, key, json_real_value(value));
	}
}

static char *identity_of(const char *list, json_t *row)
{
	struct buf text = { 0 };
	const char *key;
	json_t *value;
	buf_format(&text, "%s\n", list);
	json_object_foreach(row, key, value)
		if (json_is_string(value))
			buf_format(&text, "%s\n", json_string_value(value));
	return buf_take_text(&text);
}

static void list_merge(json_t *ledger, json_t *index, const char *list, const json_t *part,
		       const char *host)
{
	json_t *rows = list_of(ledger, list);
	size_t i;
	json_t *row;
	json_array_foreach(part, i, row) {
		SCOPED_JSON json_t *copy = json_deep_copy(row);
		if (json_object_get(copy, "host"))
			json_object_set_new(copy, "host", json_text(host));
		SCOPED_FREE char *identity = identity_of(list, copy);
		if (json_object_get(index, identity)) {
			numbers_merge(json_object_get(index, identity), copy);
		} else {
			json_object_set(index, identity, copy);
			json_array_append(rows, copy);
		}
	}
}

void ledger_merge(json_t *ledger, json_t *index, const json_t *part, const char *host)
{
	const char *key;
	json_t *value;
	numbers_merge(ledger, (json_t *)part);
	json_object_foreach((json_t *)part, key, value)
		if (json_is_array(value))
			list_merge(ledger, index, key, value, host);
}

struct ranked {
	double value;
	size_t place;
};

static int ranked_compare(const void *left, const void *right)
{
	const struct ranked *a = left;
	const struct ranked *b = right;
	return a->value != b->value ? ORDER(b->value, a->value) : ORDER(a->place, b->place);
}

void ledger_rank(json_t *ledger, const char *list, const char *key, size_t most)
{
	VEC(struct ranked) order = { 0 };
	json_t *rows = list_of(ledger, list);
	json_t *kept = json_array();
	for (size_t i = 0; i < json_array_size(rows); i++)
		VEC_PUSH(&order, { json_get_number(json_array_get(rows, i), key), i });
	VEC_SORT(&order, ranked_compare);
	for (size_t i = 0; i < MIN(order.len, most); i++)
		json_array_append(kept, json_array_get(rows, order.at[i].place));
	json_object_set_new(ledger, list, kept);
	VEC_FREE(&order);
}
