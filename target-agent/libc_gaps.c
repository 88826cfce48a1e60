// What musl and libgcc lack. Debian builds its static libraries against glibc's checked functions.
#include "sonde/base.h"

#ifndef __GLIBC__
void *__memcpy_chk(void *to, const void *from, size_t len, size_t room);

void *__memcpy_chk(void *to, const void *from, size_t len, size_t room)
{
	if (len > room)
		abort();
	return memcpy(to, from, len);
}
#endif

// i686 aligns 64-bit fields to four bytes, so clang calls these; cmpxchg8b needs no alignment.
#if defined(__i386__) && defined(__clang__)
typedef uint64_t aligned_u64 __attribute__((aligned(8)));

#define ATOMIC_UPDATE(name, new_value) \
	uint64_t atomic_##name(aligned_u64 *at, uint64_t value) __asm__("__atomic_" #name "_8"); \
	uint64_t atomic_##name(aligned_u64 *at, uint64_t value) \
	{ \
		uint64_t old = 0; \
		for (uint64_t seen; \
		     (seen = __sync_val_compare_and_swap(at, old, new_value)) != old;) \
			old = seen; \
		(void)value; \
		return old; \
	}
ATOMIC_UPDATE(load, old)
ATOMIC_UPDATE(store, value)
ATOMIC_UPDATE(exchange, value)
ATOMIC_UPDATE(fetch_add, old + value)
ATOMIC_UPDATE(fetch_sub, old - value)
ATOMIC_UPDATE(fetch_or, old | value)
#endif
