#include "host/session/progress.h"

#include <signal.h>

#include "host/base/text.h"
#include "sonde/clock.h"

void progress_begin(const struct session_setup *setup)
{
	const struct launch *launch = setup->launch;
	if (launch && !setup->fellowship && !launch->argv->len && !launch->duration_ns &&
	    !setup->ticket->detached)
		console_note(setup->console,
			     "sampling %s until Ctrl-C, or 'sonde command stop -r %s'",
			     launch_is_system_wide(launch) ? "the whole system" : "the process",
			     setup->result->dir);
}

void progress_show_fetching(struct console *console, const struct fetcher *fetcher)
{
	const struct depot *depot = &fetcher->depot;
	SCOPED_FREE char *detail =
		str_format("%s of %s  %s", text_bytes(depot->received_bytes).text,
			   text_bytes(depot->wanted_bytes).text,
			   fetcher->current ? path_base(fetcher->current) : "");
	console_progress(console, "fetching binaries", depot->received_bytes, depot->wanted_bytes,
			 detail);
}

void progress_show(struct console *console, const struct intake *intake, bool reconnecting,
		   uint64_t watched_ns)
{
	if (intake->stopped && !fetcher_is_idle(intake->fetcher)) {
		progress_show_fetching(console, intake->fetcher);
	} else if (intake->ending.pending) {
		console_status(console, "%s %s  %.1f s  Ctrl-C %s",
			       reconnecting ? "reconnecting to" : "waiting for the program on",
			       intake->target, ns_to_s(watched_ns),
			       intake->ending.asked_signal == SIGINT ? "ends the wait"
								     : "interrupts it");
	} else if (!intake->stopped) {
		const char *doing = intake->paused ? "paused on" : "collecting on";
		console_status(console, "%s %s  %.1f s  %s samples  %s lost  %s  Ctrl-C stops",
			       reconnecting ? "reconnecting to" : doing, intake->target,
			       ns_to_s(MAX(watched_ns, intake->elapsed_ns)),
			       text_count(intake->samples).text, text_count(intake->lost).text,
			       text_bytes(intake->bytes).text);
	}
}
