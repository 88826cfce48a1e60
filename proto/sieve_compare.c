#include "proto/sieve_compare.h"

// A vendor's compiler for a coprocessor defines neither of these.
#if defined(__x86_64__) && defined(__SSE2__) && (__GNUC__ >= 5 || defined(__clang__))
#define HAS_X86_VECTORS
#include <cpuid.h>
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define HAS_NEON
#include <arm_neon.h>
#endif

static uint64_t compare_portable(const uint8_t *a, const uint8_t *b, size_t blocks)
{
	uint64_t different = 0;
	for (size_t block = 0; block < blocks; block++) {
		unsigned long sum = 0;
		for (size_t at = 0; at < SIEVE_BLOCK_BYTES; at += sizeof(sum)) {
			unsigned long x;
			unsigned long y;
			memcpy(&x, a + block * SIEVE_BLOCK_BYTES + at, sizeof(x));
			memcpy(&y, b + block * SIEVE_BLOCK_BYTES + at, sizeof(y));
			sum |= x ^ y;
		}
		different |= (uint64_t)(sum != 0) << block;
	}
	return different;
}

#ifdef HAS_X86_VECTORS

static uint64_t compare_sse2(const uint8_t *a, const uint8_t *b, size_t blocks)
{
	const __m128i *x = (const void *)a;
	const __m128i *y = (const void *)b;
	uint64_t different = 0;
	for (size_t block = 0; block < blocks; block++, x += 4, y += 4) {
#define SAME(i) _mm_cmpeq_epi8(_mm_loadu_si128(x + (i)), _mm_loadu_si128(y + (i)))
		__m128i same = _mm_and_si128(_mm_and_si128(SAME(0), SAME(1)),
					     _mm_and_si128(SAME(2), SAME(3)));
		different |= (uint64_t)(_mm_movemask_epi8(same) != 0xffff) << block;
	}
	return different;
}

__attribute__((target("avx2"))) static uint64_t compare_avx2(const uint8_t *a, const uint8_t *b,
							     size_t blocks)
{
	const __m256i *x = (const void *)a;
	const __m256i *y = (const void *)b;
	uint64_t different = 0;
	for (size_t block = 0; block < blocks; block++, x += 2, y += 2) {
#define DIFFERENCE(i) _mm256_xor_si256(_mm256_loadu_si256(x + (i)), _mm256_loadu_si256(y + (i)))
		__m256i sum = _mm256_or_si256(DIFFERENCE(0), DIFFERENCE(1));
		different |= (uint64_t)!_mm256_testz_si256(sum, sum) << block;
	}
	return different;
}

// The kernel must save the wide registers, too.
static bool has_avx2(void)
{
	unsigned a;
	unsigned b;
	unsigned c;
	unsigned d;
	if (__get_cpuid_max(0, NULL) < 7 || !__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE))
		return false;
	__asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
	bool saved = (a & 6) == 6;
	__cpuid_count(7, 0, a, b, c, d);
	return saved && b & bit_AVX2;
}

#elif defined(HAS_NEON)

static uint64_t compare_neon(const uint8_t *a, const uint8_t *b, size_t blocks)
{
	uint64_t different = 0;
	for (size_t block = 0; block < blocks; block++, a += 64, b += 64) {
#define DIFFERENCE(at) veorq_u8(vld1q_u8(a + (at)), vld1q_u8(b + (at)))
		uint8x16_t sum = vorrq_u8(vorrq_u8(DIFFERENCE(0), DIFFERENCE(16)),
					  vorrq_u8(DIFFERENCE(32), DIFFERENCE(48)));
		different |= (uint64_t)(vmaxvq_u32(vreinterpretq_u32_u8(sum)) != 0) << block;
	}
	return different;
}

#endif

size_t block_comparers(const struct block_comparer **list)
{
	static const struct block_comparer all[] = {
#ifdef HAS_X86_VECTORS
		{ "AVX2", compare_avx2 },
		{ "SSE2", compare_sse2 },
#elif defined(HAS_NEON)
		{ "NEON", compare_neon },
#endif
		{ "portable", compare_portable },
	};
	*list = all;
#ifdef HAS_X86_VECTORS
	*list += !has_avx2();
#endif
	return ARRAY_LEN(all) - (size_t)(*list - all);
}
