#include "host/base/signals.h"

static void overlook(int number)
{
	(void)number;
}

void signals_defuse(uint64_t mask)
{
	const struct sigaction action = { .sa_handler = overlook, .sa_flags = SA_RESTART };
	mask &= ~signal_state_read().ignored;
	for (int number = 1; number <= SIGNAL_LAST; number++)
		if (mask & SIGNAL_BIT(number))
			sigaction(number, &action, NULL);
}
