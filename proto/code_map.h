// Changing a process's table of executable mappings.
#pragma once

#include "proto/dictionary.h"

// Adds a range, cutting away whatever it overlaps. False if that changed nothing.
bool code_map_insert(struct code_map *map, struct code_range range);
