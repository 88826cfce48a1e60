// What the user must know to trust the numbers of an imported recording.
#pragma once

#include "host/import/convert.h"

// Why some of the recording could not be read, or NULL. The caller frees it.
char *caveats_shortfall(const struct conversion *conversion);

// Those that perf itself knew to be lost.
uint64_t caveats_lost_samples(const struct record_tally *tally);

void caveats_list(const struct conversion *conversion, struct str_vec *warnings);
