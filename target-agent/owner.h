// The owner is the user who logged in. An agent under sudo is root, with the owner's groups, and
// keeps the owner as its saved user and group id; in any other agent these calls change nothing.
#pragma once

#include "sonde/base.h"

// Acts as the owner until owner_act_end(), so that what is made belongs to the owner. It applies to
// the whole process, so no other thread may be at work. Gives what owner_act_end() needs.
bool owner_act(void);
void owner_act_end(const bool *acting);

#define SCOPED_AS_OWNER SCOPED(owner_act_end) __attribute__((unused)) bool as_owner_ = owner_act()

// Between these two, the calling thread alone has only the owner's rights to files.
void owner_read_begin(void);
void owner_read_end(void);

// Gives up root for good, before a program is run. It clears PR_SET_PDEATHSIG.
MUST_USE bool owner_become(void);
