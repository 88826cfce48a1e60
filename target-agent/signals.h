// The agent takes its signals from a descriptor, between two steps of its work.
#pragma once

// Blocks SIGCHLD and the requests to end, and gives a non-blocking signalfd for them.
int signals_open(void);

// Slurm sends a rank's signals to all its processes, and they are meant for the program alone.
void signals_leave_to_program(void);

// For a process that has nothing left to put in order, so that a request to end just ends it.
void signals_unblock(void);
