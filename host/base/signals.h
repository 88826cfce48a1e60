// Signals that must not end sonde.
#pragma once

#include "sonde/signal_state.h"

// Those that end a process by default, and that only another process or a terminal sends.
#define SIGNALS_FROM_OUTSIDE \
	(SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTERM) | \
	 SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGUSR2) | SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGIO) | \
	 SIGNAL_BIT(SIGPWR) | ~(SIGNAL_BIT(SIGRTMIN) - 1))

// Those that end it too, and that may come from its own limits, timers or faults.
#define SIGNALS_ALSO_OWN \
	(SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGABRT) | \
	 SIGNAL_BIT(SIGSTKFLT) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

// Makes these harmless. Unlike SIG_IGN, that is not passed on to a child's program; a signal that
// was ignored already stays so.
void signals_defuse(uint64_t mask);

// A closed pipe or socket, or a full quota, is then an error to handle, and no reason to die.
static inline void signals_defuse_writes(void)
{
	signals_defuse(SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ));
}
