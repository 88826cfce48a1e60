// Writes a gzip stream to a file. Errors show in the file's own state.
#pragma once

#include <zlib.h>

#include "sonde/base.h"

struct gzip {
	z_stream stream;
	FILE *file;
};

void gzip_begin(struct gzip *gzip, FILE *file);
void gzip_put(struct gzip *gzip, const uint8_t *bytes, size_t len);
void gzip_end(struct gzip *gzip);
