// Asks the agent for an inlet.
#pragma once

#include "proto/inlet.h"

// NULL if there is no agent, or it does not want this process.
struct inlet_memory *inlet_dial(void);
