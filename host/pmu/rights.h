// What to tell a user whom perf_event_open refuses. The caller frees each text.
#pragma once

#include "proto/facts.h"

// The cause and the remedy, where the call was denied even for the user's own processes.
char *rights_denial(struct facts facts);

// How to get what kernel.perf_event_paranoid allows anyone at that level.
char *rights_remedy(struct facts facts, int paranoid);
