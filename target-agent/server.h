// The agent's side of the conversation with the host.
#pragma once

// Serves a host on stdin and stdout, and then any that comes back for the same collection, until
// one quits or none comes in time. `path` is the agent's own, and `survey` picks the facts of its
// greeting.
void server_run(const char *path, unsigned survey);
