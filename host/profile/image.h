// The stored form of a profile: its columns as plain arrays, so that a report maps them and starts.
// It is in the byte order of the host that made it; any other makes the profile again.
#pragma once

#include "proto/profile.pb-c.h"
#include "sonde/buf.h"
#include "sonde/cursor.h"

// A digest, then for each column its number, its length and its values, padded to 8 bytes.
// It frees each column but the two texts.
void image_drain(const Pb__Profile *table, struct buf *out);

// The table then points into `bytes`, which are aligned to 8. False if they are damaged.
bool image_read(Pb__Profile *table, struct cursor bytes);
