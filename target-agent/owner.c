#include "target-agent/owner.h"

#include <sys/fsuid.h>

// False if this process is the owner's already.
static bool owner_differs(uid_t *user, gid_t *group)
{
	uid_t real_user;
	uid_t effective_user;
	gid_t other_group;
	return getresuid(&real_user, &effective_user, user) == 0 && effective_user != *user &&
	       getresgid(&other_group, &other_group, group) == 0;
}

bool owner_act(void)
{
	uid_t user;
	gid_t group;
	return owner_differs(&user, &group) && setegid(group) == 0 && seteuid(user) == 0;
}

void owner_act_end(const bool *acting)
{
	// The real ids are root's, so this is always permitted.
	if (*acting && (seteuid(getuid()) != 0 || setegid(getgid()) != 0))
		abort();
}

void owner_read_begin(void)
{
	uid_t user;
	gid_t group;
	if (!owner_differs(&user, &group))
		return;
	setfsgid(group);
	setfsuid(user);
}

void owner_read_end(void)
{
	setfsuid(geteuid());
	setfsgid(getegid());
}

bool owner_become(void)
{
	uid_t user;
	gid_t group;
	return !owner_differs(&user, &group) ||
	       (setresgid(group, group, group) == 0 && setresuid(user, user, user) == 0);
}
