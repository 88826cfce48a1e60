// The header of a perf.data that was written as a file, and the sections that it points to.
#pragma once

#include "host/import/reader.h"

#define PIPE_HEADER_BYTES 16 // the magic and the header's size, with which a file begins too

// Fails for a size that no header has.
MUST_USE struct err *sections_check_header(const struct reader *reader, uint64_t header_bytes);

// The first source must stand after PIPE_HEADER_BYTES, and is left at its first record.
MUST_USE struct err *sections_read(struct reader *reader, uint64_t header_bytes,
				   struct recording *recording);
