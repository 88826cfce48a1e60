// Logs in to a target again, on a thread of its own: a dead link can hold up a login for long, and
// meanwhile commands must be answered, and the old link may come back. It never asks for anything.
#pragma once

#include "host/session/ticket.h"

struct dialer;

// NULL if no thread can be made. It copies the route.
struct dialer *dialer_create(const struct route *route);

// Close the connections that it made first: their commands end with its thread. It does not wait
// for an attempt that is under way.
void dialer_destroy(struct dialer *dialer);

// Begins an attempt, unless one is under way or waits to be collected.
void dialer_dial(struct dialer *dialer);

// True once for each attempt that is over. The caller then owns *err, or if that is NULL the
// connection, whose name it must replace.
bool dialer_collect(struct dialer *dialer, struct connection *connection, struct err **err);
