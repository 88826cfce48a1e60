// Says how far shares may be off where only a few samples lie behind them.
#pragma once

#include "host/base/json.h"

struct profile;
struct query;

// These give a sentence, which the caller frees, or NULL where chance matters little.
char *few_samples_of_summary(const json_t *summary);
char *few_samples_of_query(const struct profile *profile, const struct query *query);
