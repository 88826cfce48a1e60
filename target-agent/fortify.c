// Debian builds its static libraries against glibc, whose checked functions musl lacks.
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
