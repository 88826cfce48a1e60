// Opens a perf.data: a file, a pipe, or the folder that `perf record --threads` writes.
#pragma once

#include "host/import/recording.h"
#include "host/import/source.h"
#include "sonde/err.h"

// All zeros is closed.
struct reader {
	char *name; // for messages
	VEC(struct source) sources;
	uint64_t data_start;	// of the first source, in its file
	uint64_t data_bytes;	// of all sources; 0 for a pipe
	bool is_pipe;		// it cannot be read again
	bool is_unfinished;	// its recorder never wrote the size of its data
	bool has_parts;		// its header says that the samples are in files beside it
	struct str_vec lacking; // the names of optional sections that cannot be read
};

// Reads the header and the sections, but no record. "-" is the standard input.
MUST_USE struct err *reader_open(struct reader *reader, const char *path,
				 struct recording *recording);

// The same for a descriptor, which it takes over.
MUST_USE struct err *reader_adopt(struct reader *reader, int fd, const char *name,
				  struct recording *recording);
void reader_close(struct reader *reader);

uint64_t reader_passed_bytes(const struct reader *reader);
