// What the agent does when the host, or a new agent at its door, asks for something.
#pragma once

#include "target-agent/collection.h"
#include "target-agent/file_service.h"
#include "target-agent/pace.h"
#include "target-agent/shim_client.h"

struct server {
	const char *path; // of the agent
	char *home;	  // its folder
	struct uplink uplink;
	struct pace pace;
	struct signals signals;
	struct survey survey;
	struct collection collection;
	struct file_service file_service;
	struct shim_client shim;
	bool spoken_to; // until then the link may yet go to another agent, so nothing is sent
	bool start_tried;
	bool is_local;		     // so a silent controller is only suspended
	bool detached, awaits_first; // until it is picked up
	bool signalled;		     // to end, so it stays only for a controller that is there
	// Of the controller on this link: it waits for the program no longer; it has been sent all.
	bool leaving, finished;
	bool cancelled;
	bool quit;
	uint64_t timeout_ns; // of the sampling, with no controller
	uint64_t linger_ns;  // of the agent, with no controller and no program
};

// Takes the host's messages that have arrived, and lets go of a link that is closed or garbled.
void requests_receive(struct server *server);

// Hears a caller at the door, whose link may then replace the one in use.
void requests_take_call(struct server *server);
