// Changing a process's table of executable mappings.
#pragma once

#include "proto/dictionary.h"

// Adds a range, cutting away whatever it overlaps. False if that changed nothing. Ranges differ
// by their kind, id and offset; the path must follow from those.
bool code_map_insert(struct code_map *map, struct code_range range);
