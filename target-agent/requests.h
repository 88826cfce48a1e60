// What the agent does when the host, or a new agent at its door, asks for something.
#pragma once

#include "target-agent/collection.h"
#include "target-agent/door.h"
#include "target-agent/file_service.h"
#include "target-agent/pace.h"

struct server {
	const char *path; // of the agent
	char *home;	  // its folder
	struct link link;
	struct pace pace;
	struct door door;
	int signal_fd;
	struct survey survey;
	struct collection collection;
	struct file_service file_service;
	bool spoken_to; // until then the link may yet go to another agent, so nothing is sent
	bool start_tried, linked, finished, quit;
	uint64_t patience_ns; // with a silent host; UINT64_MAX when detached
	uint64_t timeout_ns;  // what that becomes once a detached collection is picked up
	uint64_t heard_ns, spoke_ns, turn_ns;
};

#define SERVER_SEND(server, kind, field, value) \
	do { \
		Pb__FromAgent message_ = PB__FROM_AGENT__INIT; \
		message_.body_case = PB__FROM_AGENT__BODY_##kind; \
		message_.field = (value); \
		link_send(&(server)->link, &message_.base); \
	} while (0)

// Takes the host's messages that have arrived, and lets go of a link that is closed or garbled.
void requests_receive(struct server *server);

// Hears a caller at the door, whose link may then replace the one in use.
void requests_take_call(struct server *server);
