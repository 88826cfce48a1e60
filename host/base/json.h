// Small helpers over jansson.
#pragma once

#include <jansson.h>

#include "sonde/err.h"

static inline void json_release(json_t **value)
{
	json_decref(*value);
}

#define SCOPED_JSON SCOPED(json_release)

// A string from any bytes.
json_t *json_text(const char *text);

// "" and 0 where the key is absent, or of another type.
const char *json_get_text(const json_t *object, const char *key);
uint64_t json_get_count(const json_t *object, const char *key);
double json_get_number(const json_t *object, const char *key);

MUST_USE struct err *json_read_object(const char *path, json_t **object);
MUST_USE struct err *json_write(const char *path, const json_t *value);
