#include "host/result/stamp.h"

#include "sonde/io.h"

// NFS looks again when a file is opened, and may answer stat() from memory.
static uint64_t size_word(const char *path)
{
	struct stat status;
	SCOPED_FD int fd = io_open_regular(path, &status);
	return fd < 0 ? 0 : 1 + (uint64_t)status.st_size;
}

struct stamp stamp_take(const struct result *stream)
{
	return (struct stamp){ {
		[STAMP_STREAM] = size_word(stream->stream_path),
		[STAMP_RECEIPT] = size_word(stream->receipt_path),
		[STAMP_LIVE] = result_is_live(stream),
	} };
}

bool stamp_has_shrunk(const struct stamp *now, const uint64_t *then, size_t words)
{
	return words == STAMP_WORDS && now->words[STAMP_STREAM] < then[STAMP_STREAM];
}

bool stamp_is_covered(const struct stamp *now, const uint64_t *then, size_t words)
{
	if (words != STAMP_WORDS || !now->words[STAMP_STREAM])
		return true;
	return now->words[STAMP_STREAM] <= then[STAMP_STREAM] &&
	       (!now->words[STAMP_RECEIPT] || now->words[STAMP_RECEIPT] == then[STAMP_RECEIPT]) &&
	       now->words[STAMP_LIVE] == then[STAMP_LIVE];
}
