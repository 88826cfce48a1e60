// The shell script that finds or installs the agent on a target, and what it says while it does.
#pragma once

#include "host/session/agents.h"
#include "sonde/buf.h"

VEC_DECLARE(agent_images, struct agent_image);

// The line that goes before an agent's bytes. The script says what it heard, which is something
// else if the way there is a terminal, or takes data for text.
#define BOOTSTRAP_PROBE "a\r\003\004\021\023\032\033\177\303\251z\r"

// `install_dir` may be NULL; `service` is the agent's arguments. What must be sent first, if
// anything, is appended to `input`.
char *bootstrap_script(const struct agent_images *images, const char *install_dir,
		       const char *service, struct buf *input);

enum bootstrap_event {
	BOOTSTRAP_NEED_MORE,
	BOOTSTRAP_NOISE, // a line from a start-up file
	BOOTSTRAP_STARTED,
	BOOTSTRAP_LACKS,       // a tool or device that the script needs
	BOOTSTRAP_SEND,	       // the detail is the index of the agent that it waits for
	BOOTSTRAP_HEARD,       // the probe, as it arrived
	BOOTSTRAP_UNUSABLE,    // a folder, and why
	BOOTSTRAP_UNSUPPORTED, // the system and the machine
	BOOTSTRAP_NO_FOLDER,
	BOOTSTRAP_BROKEN, // the agent arrived, and does not run: what came of trying
	BOOTSTRAP_NO_SUDO,
	BOOTSTRAP_READY, // frames follow
	BOOTSTRAP_NEXT,	 // in a series, a newline gets the next agent
};

// Takes the next whole line from `in`. The caller frees the detail.
enum bootstrap_event bootstrap_next(struct buf *in, char **detail);
