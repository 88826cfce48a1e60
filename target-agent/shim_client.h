// The agent's end of the link to its shim, over which it passes on the program's input and output.
#pragma once

#include "target-agent/shim.h"

#define SHIM_CLIENT_WATCHES (2 + RELAY_WATCHES)

struct shim_client {
	struct link link; // closed where there is no shim
	struct relay
		relay; // has copies of the output's pipes, which it reads if the shim is killed
	bool is_running, output_ended, output_done;
};

void shim_client_init(struct shim_client *client);

// Dismisses the shim, unless it is to stand in for the agent.
void shim_client_deinit(struct shim_client *client, bool dismisses);

// Forks, and returns in the child; the parent becomes the shim. `setup` has all but its first two
// and the relay, whose pipes may be open. `program_ends` are those of the pipes, or -1.
MUST_USE struct err *shim_client_start(struct shim_client *client, struct shim_setup setup,
				       const int program_ends[3]);

void shim_client_watch(const struct shim_client *client, struct pollfd fds[SHIM_CLIENT_WATCHES]);

// False, once, if the shim has been killed and takes the program's pipes along.
bool shim_client_step(struct shim_client *client);

// For Input, Ack and CloseOutput.
void shim_client_pass(struct shim_client *client, const Pb__FromHost *message);
void shim_client_order(struct shim_client *client, Pb__ShimOrder order);

// Moves the shim's messages to `out`, until that holds `enough` bytes. True if none are left.
bool shim_client_send(struct shim_client *client, struct buf *out, size_t enough);

// Whether the last output has gone out on this link. Call it once the program has ended.
bool shim_client_finish(struct shim_client *client);

// Queues the answer to a new link's request on that link.
void shim_client_resume(struct shim_client *client, const Pb__Resume *request, struct link *link);
