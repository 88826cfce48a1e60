// Says what kept the agent from starting on a target, and what mends it. The details are the
// target's own words.
#pragma once

#include "host/session/bootstrap.h"
#include "host/transport/target.h"

// The link closed; `said` may be NULL.
MUST_USE struct err *obstacle_hang_up(const struct target *target, const char *said);
MUST_USE struct err *obstacle_stall(const struct target *target);
MUST_USE struct err *obstacle_mangling(const struct target *target);
MUST_USE struct err *obstacle_lack(const struct target *target, const char *thing);
MUST_USE struct err *obstacle_machine(const struct target *target, const char *system,
				      const struct agent_images *images);
// `agent_path` is NULL for one of our own.
MUST_USE struct err *obstacle_broken_agent(const struct target *target, const char *said,
					   const char *agent_path);
MUST_USE struct err *obstacle_sudo(const struct target *target, const char *said);
