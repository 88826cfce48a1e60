// A note in brackets ends a function's short name where that alone would mislead:
//   run [shop.rs:12]                 another function of its module has the same full name
//   run [shop/src/lib.rs:12]         the same, and its file has the same name too
//   parse::{{closure}} [0x1f40]      the same, for an unnamed function without debug information
//   min [folded with max]            the code is that of several functions
#pragma once

#include "host/profile/builder.h"

#define FOLDED_NOTE " [folded with "

// Gives namesakes their notes. Those that they have from an earlier call are made again.
void name_notes_add(struct builder *builder);

// The length of a short name without its note.
size_t name_bare_len(const char *name);

// Whether a name is `wanted` without its note or a closure's number, or lists that among those
// folded with it.
bool name_answers_to(const char *name, const char *wanted);

// Appends as much of a short name as does not depend on the build, or on what else was sampled.
// Folded code stays marked, since its time is not only that of the function named.
void name_put_stable(struct buf *out, const char *name);
