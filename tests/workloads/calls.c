// Calls empty functions through the PLT: one of library.c, and an ifunc of its own.
#include "work.h"

void library_nothing(void);

KEPT static void chosen(void)
{
	NO_TAIL_CALL();
}

KEPT static void (*choose(void))(void)
{
	return chosen;
}

void picked(void) __attribute__((ifunc("choose")));

int main(void)
{
	while (thread_seconds() < 0.5) {
		for (int i = 0; i < 100000; i++) {
			library_nothing();
			picked();
		}
	}
	return 0;
}
