// The shell script that finds or installs the agent on a target, and what it says while it does.
#pragma once

#include "host/session/agents.h"
#include "sonde/buf.h"

VEC_DECLARE(agent_images, struct agent_image);

// The script reads one line first: the folder that the user chose, or nothing.
char *bootstrap_script(const struct agent_images *images);

enum bootstrap_event {
	BOOTSTRAP_NEED_MORE,
	BOOTSTRAP_NOISE, // a line from a start-up file
	BOOTSTRAP_STARTED,
	BOOTSTRAP_SEND,	       // the detail is the index of the agent that it waits for
	BOOTSTRAP_UNUSABLE,    // a folder, and why
	BOOTSTRAP_UNSUPPORTED, // the system and the machine
	BOOTSTRAP_NO_FOLDER,
	BOOTSTRAP_READY, // frames follow
};

// Takes the next whole line from `in`. The caller frees the detail.
enum bootstrap_event bootstrap_next(struct buf *in, char **detail);
