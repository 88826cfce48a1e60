// Keeps large debug sections in expanded form. Every result from one machine holds the same
// compressed debug file for libc, and expanding that takes longer than unwinding a short run.
#pragma once

#include "sonde/cursor.h"

// What `packed` expands to, mapped privately and writable, if `dir` has it; otherwise NULL.
// `dir` may be NULL.
void *expansion_map(const char *dir, struct cursor packed, size_t len);

// It only saves time, so it may do nothing.
void expansion_store(const char *dir, struct cursor packed, const void *plain, size_t len);
