// The agent's side of the conversation with the host.
#pragma once

// Serves a host on stdin and stdout, and then any that comes back for the same collection, until
// one quits or none comes in time. `home` is the agent's folder.
void server_run(const char *home);
