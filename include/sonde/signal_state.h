// The signal settings that a process inherits. Masks have bit n - 1 for signal n. These go past the
// C library: musl would not touch signal 34, which is glibc's SIGRTMIN, and neither tells of its
// own signals, which posix_spawn() leaves ignored.
#pragma once

#include <signal.h>
#include <sys/syscall.h>

#include "sonde/base.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define SIGNAL_LAST 64
#define SIGNAL_FAULTS \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL))

struct signal_state {
	uint64_t blocked, ignored;
};

static inline void signals_block_only(uint64_t blocked)
{
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
}

// All others get their default action.
static inline void signals_ignore_only(uint64_t ignored)
{
	for (int number = 1; number <= SIGNAL_LAST; number++) {
		uintptr_t action[5] = { (uintptr_t)(ignored & SIGNAL_BIT(number) ? SIG_IGN
										 : SIG_DFL) };
		syscall(SYS_rt_sigaction, number, action, NULL, sizeof(ignored));
	}
}

static inline struct signal_state signal_state_read(void)
{
	struct signal_state state = { 0 };
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &state.blocked, sizeof(state.blocked));
	for (int number = 1; number <= SIGNAL_LAST; number++) {
		uintptr_t action[5] = { 0 };
		if (syscall(SYS_rt_sigaction, number, NULL, action, sizeof(uint64_t)) == 0 &&
		    action[0] == (uintptr_t)SIG_IGN)
			state.ignored |= SIGNAL_BIT(number);
	}
	return state;
}
