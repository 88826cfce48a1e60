#include "host/transport/target.h"

#include <ctype.h>

#define FORMS "write ssh:[user@]host[:port], local, exec:COMMAND or shell:COMMAND"

// These words reach ssh's command line, and through %h and %r the shell of a ProxyCommand.
static bool is_plain_name(const char *name, const char *punctuation)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((uint8_t)*at) && (uint8_t)*at < 0x80 && !strchr(punctuation, *at))
			return false;
	return *name && *name != '-';
}

static bool port_parse(const char *text, unsigned *port)
{
	size_t digits = strspn(text, "0123456789");
	*port = digits <= 5 ? (unsigned)strtoul(text, NULL, 10) : 0;
	return !text[digits] && *port >= 1 && *port <= UINT16_MAX;
}

static struct err *ssh_parse(struct target *target, const char *whole, const char *address)
{
	SCOPED_FREE char *copy = str_dup(address);
	char *host = copy;
	char *port = NULL;
	char *at_sign = strrchr(copy, '@');
	if (str_ends(copy, "/"))
		copy[strlen(copy) - 1] = 0;
	if (at_sign) {
		*at_sign = 0;
		host = at_sign + 1;
		target->user = str_dup(copy);
	}
	char *bracket = *host == '[' ? strchr(host, ']') : NULL;
	if (bracket && (!bracket[1] || bracket[1] == ':')) {
		port = bracket[1] ? bracket + 2 : NULL;
		*bracket = 0;
		host++;
	} else if (strchr(host, ':') == strrchr(host, ':')) { // more colons: a bare IPv6 address
		port = host;
		strsep(&port, ":");
	}
	target->kind = TARGET_SSH;
	target->host = str_dup(host);
	if (!is_plain_name(host, "._-:%+") ||
	    (target->user && !is_plain_name(target->user, "._-@+\\")))
		return err_new(ERR_USAGE, "'%s' names no host that can be reached; " FORMS, whole);
	if (port && !port_parse(port, &target->port))
		return err_new(ERR_USAGE, "in '%s', '%s' is no port from 1 to 65535; " FORMS, whole,
			       port);
	return NULL;
}

struct err *target_parse(struct target *target, const char *text)
{
	*target = (struct target){ 0 };
	if (str_eq(text, "local"))
		return NULL;
	if (str_starts(text, "exec:") || str_starts(text, "shell:")) {
		const char *command = strchr(text, ':') + 1;
		target->kind = *text == 'e' ? TARGET_EXEC : TARGET_SHELL;
		target->command = str_dup(command);
		if (!command[strspn(command, " \t")])
			return err_new(
				ERR_USAGE,
				"'%s' lacks its command; write one like 'exec:docker exec -i web'",
				text);
		return NULL;
	}
	size_t scheme = str_starts(text, "ssh://") ? 6 : str_starts(text, "ssh:") ? 4 : 0;
	return ssh_parse(target, text, text + scheme);
}

void target_deinit(struct target *target)
{
	free(target->user);
	free(target->host);
	free(target->command);
	*target = (struct target){ 0 };
}

const char *target_name(const struct target *target)
{
	return target->host ? target->host : target->command ? target->command : "this machine";
}
