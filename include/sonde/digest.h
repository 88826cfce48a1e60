// A file's identity: the XXH3-128 hash of its contents. It tells files apart; it is no signature.
#pragma once

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "sonde/io.h"

struct digest {
	uint8_t bytes[16];
};

struct digest_text {
	char text[33];
};

static inline struct digest digest_from_hash(XXH128_hash_t hash)
{
	XXH128_canonical_t canonical;
	struct digest digest;
	XXH128_canonicalFromHash(&canonical, hash);
	memcpy(digest.bytes, canonical.digest, sizeof(digest.bytes));
	return digest;
}

static inline struct digest digest_of(const void *bytes, size_t len)
{
	return digest_from_hash(XXH3_128bits(bytes, len));
}

// Hashes the first `len` bytes of a file; false if it has fewer.
static inline bool digest_file(int fd, uint64_t len, struct digest *digest)
{
	XXH3_state_t state;
	uint8_t block[32 * KIB];
	XXH3_INITSTATE(&state);
	XXH3_128bits_reset(&state);
	for (uint64_t at = 0; at < len;) {
		ssize_t got = pread(fd, block, (size_t)MIN(len - at, sizeof(block)), (off_t)at);
		if (got <= 0)
			return false;
		XXH3_128bits_update(&state, block, (size_t)got);
		at += (uint64_t)got;
	}
	*digest = digest_from_hash(XXH3_128bits_digest(&state));
	return true;
}

static inline bool digest_eq(const struct digest *a, const struct digest *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

static inline struct digest_text digest_text(const struct digest *digest)
{
	struct digest_text out;
	for (size_t i = 0; i < sizeof(digest->bytes); i++)
		snprintf(out.text + 2 * i, 3, "%02x", digest->bytes[i]);
	return out;
}

static inline bool digest_parse(const char *text, struct digest *digest)
{
	if (strlen(text) != 32 || strspn(text, "0123456789abcdef") != 32)
		return false;
	for (size_t i = 0; i < sizeof(digest->bytes); i++)
		digest->bytes[i] =
			(uint8_t)strtoul((char[]){ text[2 * i], text[2 * i + 1], 0 }, NULL, 16);
	return true;
}
