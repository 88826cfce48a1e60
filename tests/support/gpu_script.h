// The summary of a GPU analysis, from a script of what an agent read. Its lines are:
//   attached                  The subject was not launched.
//   at MS                     A reading begins, after a search for clients.
//   client ID PID NODE TEXT   A descriptor's whole fdinfo. In all texts, "|" ends a line.
//   change ID TEXT            The lines of it that differ.
//   close ID
//   file TEXT                 What card0's gpu_busy_percent holds.
//   say TEXT                  A piece of nvidia-smi's output.
//   pause FROM_MS TO_MS
//   task KIND QUEUED_US START_US END_US NAME
//   sample MS FUNCTION        One millisecond of CPU time.
// The run ends with the last reading.
#pragma once

#include "host/base/json.h"

json_t *gpu_script_summary(const char *script);
