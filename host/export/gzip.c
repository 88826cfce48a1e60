#include "host/export/gzip.h"

#define WINDOW_BITS_WITH_GZIP_HEADER (15 + 16)
#define MEMORY_LEVEL 8

void gzip_begin(struct gzip *gzip, FILE *file)
{
	*gzip = (struct gzip){ .file = file };
	if (deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS_WITH_GZIP_HEADER,
			 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		mem_exhausted();
}

static void pump(struct gzip *gzip, int flush)
{
	uint8_t block[16 * KIB];
	do {
		gzip->stream.next_out = block;
		gzip->stream.avail_out = sizeof(block);
		deflate(&gzip->stream, flush);
		fwrite(block, 1, sizeof(block) - gzip->stream.avail_out, gzip->file);
	} while (!gzip->stream.avail_out);
}

void gzip_put(struct gzip *gzip, const uint8_t *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += MIB) {
		gzip->stream.next_in = (uint8_t *)bytes + at;
		gzip->stream.avail_in = (uInt)MIN(len - at, MIB);
		pump(gzip, Z_NO_FLUSH);
	}
}

void gzip_end(struct gzip *gzip)
{
	pump(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
}
