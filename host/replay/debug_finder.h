// Completes a result's binaries from the host: the search folders, its own debug folders, and
// debuginfod. What it finds is stored in the result, so that a copy needs none of them.
#pragma once

#include "host/base/console.h"
#include "host/binary/search.h"
#include "host/replay/stream.h"
#include "host/result/receipt.h"

// Appends to `notes` what it had to skip, or could not store.
void debug_files_find(const struct result *result, const struct receipt *receipt,
		      const struct stream *stream, struct search *search, struct console *console,
		      struct str_vec *notes);
