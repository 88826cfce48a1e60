// Keeps a session connected. When the link closes or falls silent, it logs in again until the
// agent's own patience is over. A silent link is kept until a new one is there to replace it.
#pragma once

#include "host/session/dialer.h"

struct lifeline {
	struct connection *connection; // borrowed, as are the next two
	const struct ticket *ticket;
	struct console *console;
	struct dialer *dialer;
	bool joined;		// the collecting agent is at the other end, and not yet a new one
	bool troubled, refused; // `refused`: a login failed in a way that another try cannot mend
	uint64_t patience_ns;	// the ticket's, unless the caller lowers it
	uint64_t heard_ns, turn_ns, dial_ns;
	unsigned attempts;
	uint64_t earlier_bytes; // received on links that are gone
	char *boot_id, *last_words, *last_failure;
};

void lifeline_init(struct lifeline *lifeline, struct connection *connection,
		   const struct ticket *ticket, struct console *console);

// Close the connection first.
void lifeline_deinit(struct lifeline *lifeline);

// Call it after each exchange, once the messages are taken. If it sets *replaced, the connection
// leads to a new agent, which must be sent a Resume and nothing else.
MUST_USE struct err *lifeline_step(struct lifeline *lifeline, bool *replaced);

// Whether a message would now reach the agent soon.
bool lifeline_is_sound(const struct lifeline *lifeline);

// Says as much as is known about a refusal.
MUST_USE struct err *lifeline_refused(const struct lifeline *lifeline, Pb__Refusal__Cause cause);
