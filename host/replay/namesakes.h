// Files in the search folders that have the name of one of an imported recording's binaries. Where
// it has a build id, that alone decides. Otherwise the name is all there is to go by.
#pragma once

#include "host/binary/search.h"
#include "host/replay/stream.h"
#include "host/result/receipt.h"

// The file to take for a binary that has no build id, or NULL. Says which it passes over, and why.
const char *namesake_choose(struct search *search, const struct stream *stream,
			    const struct stream_file *file, struct str_vec *notes);

// Says how many of the result's binaries were taken by name.
void namesakes_warn(const struct result *result, const struct stream *stream,
		    struct str_vec *notes);
