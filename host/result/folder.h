// The names of result folders, and what result.c and join.c share.
#pragma once

#include <sys/stat.h>

#include "host/result/result.h"

#define META_NAME "sonde-result.json"
#define DATA_NAME "data.0"
#define CLAIM_TRIES 1000

bool path_has(const char *dir, const char *name, struct stat *status);

// Whether a folder holds a result, or the beginning of one.
bool folder_is_taken(const char *dir);

// The next free number for a pattern's counter, and its name with some number.
unsigned pattern_next(const char *pattern, bool *numbered);
char *pattern_name(const char *pattern, const char *suffix, unsigned number);
char *pattern_expand(const char *pattern, const char *suffix, bool *numbered);

void result_paths_set(struct result *result, const char *dir, uint32_t stream);
json_t *result_meta_make(json_t *given, bool own_folder);
MUST_USE struct err *result_occupied(const char *dir);
