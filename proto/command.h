// What both ends know of commands.
#pragma once

#include <stdbool.h>

#include "proto/control.pb-c.h"

// Such a command may add to the stream, so the answer to it is followed by another `finished`.
static inline bool command_ends(Pb__Command__Verb verb)
{
	return verb == PB__COMMAND__VERB__STOP || verb == PB__COMMAND__VERB__CANCEL ||
	       verb == PB__COMMAND__VERB__LEAVE;
}
