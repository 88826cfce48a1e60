#include "host/session/grace.h"

#include <signal.h>

#include "sonde/clock.h"
#include "sonde/limits.h"

// Most programs are gone sooner.
#define TELL_AFTER_NS (300 * NS_PER_MS)
// A longer turn means Ctrl-Z, which has stopped a local program too.
#define TURN_MAX_NS NS_PER_S

static void wait_tell(const struct grace *grace, const struct intake *intake)
{
	const struct ending *ending = &intake->ending;
	SCOPED_FREE char *pids = ending_pids_text(ending);
	SCOPED_FREE char *signal = signal_name(ending->killed ? SIGKILL : ending->asked_signal);
	if (!ending->asked_signal)
		console_note(grace->console,
			     "sampling is over (%s); waiting for the program (%s), which runs on%s",
			     stop_reason_text(intake->reason), pids,
			     grace->is_endless ? "" : "; 'sonde command detach' ends the wait");
	else if (ending->kill_due || grace->is_endless)
		console_note(grace->console,
			     "sampling is over; waiting for the program (%s) to end after %s%s",
			     pids, signal, ending->kill_due ? ", until -kill-after" : "");
	else
		console_note(grace->console,
			     "sampling is over; waiting up to %d s for the program (%s) to end "
			     "after %s",
			     PROGRAM_PATIENCE_S, pids, signal);
}

bool grace_step(struct grace *grace, const struct intake *intake)
{
	const struct ending *ending = &intake->ending;
	uint64_t now_ns = clock_now_ns();
	if (!ending->pending)
		return false;
	if (!grace->turn_ns || grace->asked_signal != ending->asked_signal ||
	    grace->killed != ending->killed)
		*grace = (struct grace){ grace->console, grace->is_endless,
					 .asked_signal = ending->asked_signal,
					 .killed = ending->killed, .turn_ns = now_ns };
	grace->waited_ns += MIN(now_ns - grace->turn_ns, TURN_MAX_NS);
	grace->turn_ns = now_ns;
	if (!grace->told && grace->waited_ns >= TELL_AFTER_NS) {
		wait_tell(grace, intake);
		grace->told = true;
	}
	return ending->asked_signal && !ending->kill_due && !grace->is_endless &&
	       grace->waited_ns >= PROGRAM_PATIENCE_S * NS_PER_S;
}
