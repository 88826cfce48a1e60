// The shim is the parent of an agent that launches a program:
//
//     holder - shim - agent - program
//
// It has the other ends of a remote program's pipes, and relays them through the agent. If the
// agent is killed, the program becomes the shim's child, and the shim answers at the door in the
// agent's place. After the collection it reads the pipes for as long as any process can write to
// them.
#pragma once

#include "target-agent/program.h"
#include "target-agent/relay.h"
#include "target-agent/signals.h"
#include "target-agent/uplink.h"
#include "target-agent/upload.h"

// What the shim takes over from the process that it was.
struct shim_setup {
	pid_t agent;
	int agent_fd;
	struct uplink *uplink;
	struct relay *relay;
	struct program *program;
	const struct signals *signals;
	struct upload *uploads[2]; // it removes them once no process can need them
	uint64_t patience_ns;	   // with no controller, once both agent and program are gone
};

_Noreturn void shim_run(const struct shim_setup *setup);
