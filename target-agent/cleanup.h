// Removes what sonde keeps on this machine: cached agents, and what killed ones left behind.
#pragma once

#include <stdbool.h>

#include "proto/control.pb-c.h"

// Cleans `home`, and with `everywhere` the other folders that an agent may be put in. Collections
// that still run are counted, and left alone.
void cleanup_run(const char *home, bool everywhere, Pb__Cleaned *tally);
