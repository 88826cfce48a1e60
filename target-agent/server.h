// The agent's side of the conversation with the host.
#pragma once

// Serves one host on stdin and stdout until it quits or hangs up. `home` is the agent's folder.
void server_run(const char *home);
