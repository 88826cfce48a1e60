#include "host/session/lifeline.h"

#include "sonde/clock.h"

#define SILENCE_NS (LINK_SILENCE_MS * NS_PER_MS)
#define FIRST_REST_NS (250 * NS_PER_MS)
#define MOST_DOUBLINGS 3
#define BOOT_ID "/proc/sys/kernel/random/boot_id"

void lifeline_init(struct lifeline *lifeline, struct connection *connection,
		   const struct ticket *ticket, struct console *console)
{
	*lifeline = (struct lifeline){ connection,
				       ticket,
				       console,
				       .patience_ns = ticket->patience_ns,
				       .heard_ns = clock_now_ns(),
				       .turn_ns = clock_now_ns(),
				       .boot_id = facts_text(connection->facts, BOOT_ID) };
	connection->heard_ns = lifeline->heard_ns;
}

void lifeline_deinit(struct lifeline *lifeline)
{
	if (lifeline->dialer)
		dialer_destroy(lifeline->dialer);
	free(lifeline->boot_id);
	free(lifeline->last_words);
	free(lifeline->last_failure);
}

bool lifeline_is_sound(const struct lifeline *lifeline)
{
	return lifeline->joined && !lifeline->connection->link.closed &&
	       clock_now_ns() - lifeline->heard_ns < SILENCE_NS / 2;
}

static void last_words_keep(struct lifeline *lifeline)
{
	if (lifeline->joined)
		str_replace(&lifeline->last_words,
			    transport_complaint(&lifeline->connection->transport));
}

static void connection_replace(struct lifeline *lifeline, struct connection *fresh)
{
	last_words_keep(lifeline);
	fresh->name = lifeline->connection->name;
	lifeline->earlier_bytes += lifeline->connection->link.received_bytes;
	connection_close(lifeline->connection, FAREWELL_NONE);
	*lifeline->connection = *fresh;
	lifeline->joined = false;
}

static bool attempt_collect(struct lifeline *lifeline, bool needed, uint64_t now_ns)
{
	struct connection fresh;
	SCOPED(err_release) struct err *err = NULL;
	if (!lifeline->dialer || !dialer_collect(lifeline->dialer, &fresh, &err))
		return false;
	lifeline->dial_ns = now_ns + (FIRST_REST_NS << MIN(lifeline->attempts, MOST_DOUBLINGS));
	lifeline->attempts++;
	if (err) {
		// Trying a refused login again and again can get this host banned.
		lifeline->refused = needed && err->kind != ERR_LINK;
		str_replace(&lifeline->last_failure,
			    str_from(err->message, strcspn(err->message, ";")));
	} else if (needed) {
		connection_replace(lifeline, &fresh);
	} else {
		connection_close(&fresh, FAREWELL_NONE);
	}
	return !err && needed;
}

static struct err *give_up(struct lifeline *lifeline, uint64_t silent_ns)
{
	const char *name = lifeline->connection->name;
	last_words_keep(lifeline);
	const char *why = lifeline->last_failure ? lifeline->last_failure : lifeline->last_words;
	if (lifeline->refused)
		return err_new(ERR_LINK,
			       "the connection to %s was lost, and sonde cannot log in again by "
			       "itself (%s); run 'sonde command reconnect' on the result",
			       name, why);
	return err_new(ERR_LINK,
		       "the connection to %s was lost, and did not come back in %.0f s (%s); check "
		       "the link and that the machine is up, and get the rest with 'sonde command "
		       "reconnect'",
		       name, ns_to_s(silent_ns), why && *why ? why : "it does not answer");
}

static void trouble_set(struct lifeline *lifeline, bool troubled)
{
	const struct connection *connection = lifeline->connection;
	if (troubled && !lifeline->troubled && lifeline->patience_ns)
		console_note(lifeline->console,
			     "the connection to %s %s; trying to get it back for %.0f s",
			     connection->name, connection->link.closed ? "closed" : "is silent",
			     ns_to_s(MAX(lifeline->patience_ns, SILENCE_NS)));
	if (!troubled && lifeline->troubled) {
		console_note(lifeline->console, "%s is back", connection->name);
		str_replace(&lifeline->last_failure, NULL);
		lifeline->refused = false;
		lifeline->attempts = 0;
	}
	lifeline->troubled = troubled;
}

struct err *lifeline_step(struct lifeline *lifeline, bool *replaced)
{
	const struct connection *connection = lifeline->connection;
	uint64_t patience_ns = lifeline->patience_ns;
	uint64_t now_ns = clock_now_ns();
	// The time for which this process was itself held up says nothing of the target.
	if (now_ns - lifeline->turn_ns > SILENCE_NS / 2)
		lifeline->heard_ns = MIN(now_ns, lifeline->heard_ns + (now_ns - lifeline->turn_ns));
	lifeline->turn_ns = now_ns;
	if (lifeline->joined)
		lifeline->heard_ns = MAX(lifeline->heard_ns, connection->heard_ns);
	bool needed = connection->link.closed ||
		      now_ns - MAX(lifeline->heard_ns, connection->heard_ns) > SILENCE_NS;
	if (needed || lifeline->joined)
		trouble_set(lifeline, needed);
	*replaced = attempt_collect(lifeline, needed, now_ns);
	if (*replaced || !lifeline->troubled)
		return NULL;

	// A new link gets a moment to answer, even past the deadline.
	uint64_t silent_ns = now_ns - lifeline->heard_ns;
	if (silent_ns > MAX(patience_ns, SILENCE_NS) + (needed ? 0 : SILENCE_NS) ||
	    (connection->link.closed && (lifeline->refused || !patience_ns)))
		return give_up(lifeline, silent_ns);
	if (!needed || lifeline->refused || now_ns < lifeline->dial_ns)
		return NULL;
	if (!lifeline->dialer)
		lifeline->dialer = dialer_create(&lifeline->ticket->route);
	if (lifeline->dialer)
		dialer_dial(lifeline->dialer);
	return NULL;
}

struct err *lifeline_refused(const struct lifeline *lifeline, Pb__Refusal__Cause cause)
{
	const char *name = lifeline->connection->name;
	SCOPED_FREE char *boot_id = facts_text(lifeline->connection->facts, BOOT_ID);
	if (cause == PB__REFUSAL__CAUSE__GONE && !str_eq(boot_id, lifeline->boot_id))
		return err_new(ERR_FAILED,
			       "%s restarted during the collection; its logs may say why", name);
	if (cause == PB__REFUSAL__CAUSE__GONE && lifeline->last_words &&
	    strstr(lifeline->last_words, "agent"))
		return err_new(ERR_FAILED,
			       "on %s, %s; see whether it ran out of memory, or who ended it", name,
			       lifeline->last_words);
	return ticket_refused(name, cause);
}
