// From a login to an agent that is about to greet: the host's side of the bootstrap script.
#pragma once

#include "host/session/connection.h"

// Opens the connection's transport and link, and installs the agent unless it is cached there.
MUST_USE struct err *deploy(struct connection *connection, const struct connection_options *options,
			    struct console *console);

// Asks for the next agent of a series.
MUST_USE struct err *deploy_next(struct connection *connection);
