// One request and its answer, to a collection that runs elsewhere or to a target.
#pragma once

#include "host/binary/search.h"
#include "host/result/receipt.h"
#include "host/session/ticket.h"

// Both give a Status, or a failure that says why the command has to wait. The answer lies in
// `parcel`; from the first it is NULL if no controller listens on this machine, or that one is
// suspended.
MUST_USE struct err *errand_to_controller(const struct ticket *ticket, const Pb__Command *command,
					  struct parcel *parcel, const Pb__FromAgent **answer);

// This one may also give a Refusal.
MUST_USE struct err *errand_to_agent(struct ticket *ticket, const Pb__Command *command,
				     struct console *console, struct parcel *parcel,
				     const Pb__FromAgent **answer);

MUST_USE struct err *errand_clean(struct route *route, struct console *console, Pb__Cleaned *tally);

// Brings files by their absolute paths into the result's binaries, with their debug files. Those of
// /proc and /sys will do, and so will "[vdso]". The receipt gets paths[i], or its problem, as file
// i + 1.
MUST_USE struct err *errand_fetch(struct route *route, const struct str_vec *paths,
				  const struct result *result, struct search *search,
				  struct receipt *receipt, struct console *console);
