// Knows the functions in which threading and MPI runtimes spin, or do their own bookkeeping.
#pragma once

#include "host/profile/profile.h"

enum function_kind runtime_function_kind(const char *function, const char *module);
