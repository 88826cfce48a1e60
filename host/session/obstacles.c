#include "host/session/obstacles.h"

#include "host/arch/arch.h"
#include "proto/link.h"

#define SAID_MAX_BYTES 400

// The last of a table has no phrase.
struct remedy {
	const char *phrase, *text;
};

static const char *remedy_find(const struct remedy *remedy, const char *said)
{
	while (remedy->phrase && !strstr(said, remedy->phrase))
		remedy++;
	return remedy->text;
}

#define NO_TERMINAL "take -t or --tty out of the command, and give adb's shell -T"

// What OpenSSH says of a login that trying again would not mend.
static const struct remedy refusals[] = {
	{ "Too many authentication failures",
	  "name the right key with -identity, and set IdentitiesOnly for this host" },
	{ "UNPROTECTED PRIVATE KEY",
	  "name a private key, and make it yours alone with 'chmod 600'" },
	{ "Permission denied (",
	  "check the user name, and add your key with ssh-copy-id or name it with -identity" },
	{ "REVOKED HOST KEY", "ask the host's administrator for a new key" },
	{ "Host key verification failed", "check the host's key, then log in once with ssh (after "
					  "'ssh-keygen -R' if the host was reinstalled)" },
	{ "Unable to negotiate",
	  "allow one of the server's algorithms for this host in your SSH config" },
	{ 0 },
};

// The same, of a server that was not reached.
static const struct remedy outages[] = {
	{ "Could not resolve", "check the name, or define it in your SSH config" },
	{ "ssh: connect to host",
	  "check that the machine is up, and that its SSH server listens on that port" },
	{ "banner exchange", "check that an SSH server listens there, or raise ConnectTimeout" },
	{ "exchange_identification", "check that an SSH server listens there and admits this "
				     "machine, and any proxy on the way" },
	{ 0 },
};

struct err *obstacle_hang_up(const struct target *target, const char *said)
{
	said = said ? said : "it gave no reason";
	// A launcher that cannot find a program quotes its name, which is then the whole script.
	if (target->kind == TARGET_SHELL && (strstr(said, "@sonde ") || strstr(said, "exec sh -c")))
		return err_new(ERR_FAILED,
			       "'%s' takes the words of a command, and no line for a shell; write "
			       "exec: in place of shell:",
			       target_name(target));
	const char *refusal = remedy_find(refusals, said);
	const char *remedy = refusal ? refusal : remedy_find(outages, said);
	if (remedy)
		return err_new(refusal ? ERR_FAILED : ERR_LINK, "cannot log in to %s: %s; %s",
			       target_name(target), said, remedy);
	return err_new(ERR_LINK, "cannot start the agent on %s: %s; %s", target_name(target), said,
		       strstr(said, "not a TTY")
			       ? NO_TERMINAL
			       : "check that the same way in gives you a shell with 'sh'");
}

struct err *obstacle_stall(const struct target *target)
{
	return err_new(ERR_LINK,
		       "the shell on %s does not get to start the agent; check that %sits login "
		       "scripts neither wait for input nor run on",
		       target_name(target),
		       target->command ? "the command passes data on as it comes, and that " : "");
}

struct err *obstacle_mangling(const struct target *target)
{
	return err_new(ERR_FAILED,
		       "the way to %s mangles data, as a terminal or a filter of text does; %s",
		       target_name(target),
		       target->command
			       ? NO_TERMINAL
			       : "check its login scripts, and any ForceCommand of its server");
}

struct err *obstacle_lack(const struct target *target, const char *thing)
{
	return err_new(ERR_FAILED, "%s has no %.40s, which it takes to start the agent; %s",
		       target_name(target), thing,
		       *thing == '/' ? "mount /dev and /proc there"
				     : "put it on the PATH there (busybox has it)");
}

struct err *obstacle_machine(const struct target *target, const char *system,
			     const struct agent_images *images)
{
	SCOPED_BUF struct buf have = { 0 };
	VEC_EACH(image, images)
		buf_format(&have, "%s%s", have.len ? ", " : "",
			   image->arch ? image->arch : "any machine");
	const char *remedy = "profile it on one of those, or build an agent for it with 'make "
			     "agent CC=...' and name that with -agent";
	for (size_t i = 0; arch_at(i); i++) {
		SCOPED(str_vec_deinit) struct str_vec machines = { 0 };
		str_vec_split(&machines, arch_at(i)->uname_pattern ? arch_at(i)->uname_pattern : "",
			      "|");
		if (str_starts(system, "Linux ") &&
		    str_vec_has(&machines, system + strlen("Linux ")))
			remedy = arch_at(i)->vendor_toolchain
					 ? "build one with the vendor's toolchain, as in 'make "
					   "agent CC=k1om-mpss-linux-gcc', and name it with -agent"
					 : "build sonde with 'make agents' to add this one";
	}
	return err_new(ERR_FAILED,
		       "unsupported architecture: %s is '%s', and this sonde has agents for Linux "
		       "on %s; %s",
		       target_name(target), system, buf_text(&have), remedy);
}

struct err *obstacle_broken_agent(const struct target *target, const char *said,
				  const char *agent_path)
{
	return err_new(ERR_FAILED, "%s arrived on %s, but does not run there (%.*s); %s",
		       agent_path ? agent_path : "the agent", target_name(target), SAID_MAX_BYTES,
		       said,
		       agent_path ? "check that it is a sonde agent, and built for that machine"
				  : "if the way there carries binary data whole, build an agent "
				    "for that machine with 'make agent CC=...', and name it with "
				    "-agent");
}

struct err *obstacle_sudo(const struct target *target, const char *said)
{
#define ALLOW "allow your user with a line 'USER ALL=(root) NOPASSWD: ALL' in 'sudo visudo' there"
#define OTHERWISE ", or log in as root, or leave out -sudo"
#define MOVE "put the agent where root may run it, as with '-target-install-dir /var/tmp'"
	static const struct remedy remedies[] = {
		{ LINK_SUDO_ABSENT, "install sudo there" OTHERWISE },
		{ LINK_SUDO_SILENT, "see what holds up 'sudo -n true' there" OTHERWISE },
		{ "have a tty",
		  "add a line 'Defaults:USER !requiretty' in 'sudo visudo' there" OTHERWISE },
		{ "no new privileges", "start the container as root, or leave out -sudo" },
		{ "unable to execute", MOVE },
		{ "command not found", MOVE },
		{ NULL, ALLOW OTHERWISE },
	};
	bool may_type = target->kind == TARGET_LOCAL && strstr(said, "password is required");
	return err_new(ERR_FAILED, "cannot use sudo on %s: %.*s; %s", target_name(target),
		       SAID_MAX_BYTES, said,
		       may_type ? "run 'sudo -v' on this terminal first, then try again"
				: remedy_find(remedies, said));
}
