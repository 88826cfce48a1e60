// Fills its stack with text from stdin while it works, and prints the text.
#include <stdio.h>
#include <string.h>

#include "work.h"

KEPT void holding(const char *text)
{
	SPIN_FOR(0.3);
	printf("%.24s\n", text);
}

int main(void)
{
	char copies[128][24];
	if (fread(copies[0], sizeof(copies[0]), 1, stdin) != 1)
		return 1;
	for (size_t i = 1; i < 128; i++)
		memcpy(copies[i], copies[0], sizeof(copies[0]));
	holding(copies[127]);
	return 0;
}
