// Ends an imported stream with what is known only once the whole recording has been read: its
// machine, its events and its files.
#pragma once

#include "host/import/convert.h"

void epilogue_write(struct conversion *conversion);
