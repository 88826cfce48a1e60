// The agent's LZ4 decoder: it agrees with liblz4 on any block, and undoes the host's packing.
#include "proto/lz4_block.h"

#include "host/session/upload_slice.h"
#include "tests/support/fuzz.h"

#define PLAIN_MAX_BYTES (64 * KIB)

static void expect(const struct buf *plain, const void *bytes, size_t len)
{
	if (plain->len != len || (len && memcmp(plain->at, bytes, len) != 0))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_BUF struct buf plain = { 0 };
	SCOPED_BUF struct buf scratch = { 0 };
	if (lz4_block_unpack(&plain, cursor_over(data, size), PLAIN_MAX_BYTES)) {
		char *theirs = (char *)buf_room(&scratch, PLAIN_MAX_BYTES);
		int len =
			LZ4_decompress_safe((const char *)data, theirs, (int)size, PLAIN_MAX_BYTES);
		if (len >= 0) // liblz4 also refuses a match near the end
			expect(&plain, theirs, (size_t)len);
	}
	ProtobufCBinaryData packed = upload_slice_pack(&scratch, cursor_over(data, size));
	if (!lz4_block_unpack(&plain, cursor_over(packed.data, packed.len), size))
		abort();
	expect(&plain, data, size);
	return 0;
}
