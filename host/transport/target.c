#include "host/transport/target.h"

#include <ctype.h>

#define FORMS "write ssh:[user@]host[:port], mic-native:N, local, exec:COMMAND or shell:COMMAND"
#define CARD_DIGITS_MAX 3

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

// `card` is "[user@]N" or "[user@]micN".
static struct err *card_parse(struct target *target, const char *whole, const char *card)
{
	const char *at_sign = strrchr(card, '@');
	const char *name = at_sign ? at_sign + 1 : card;
	const char *number = str_starts(name, "mic") ? name + strlen("mic") : name;
	size_t digits = strspn(number, "0123456789");
	if (!digits || digits > CARD_DIGITS_MAX || number[digits])
		return err_new(ERR_USAGE,
			       "'%s' names no coprocessor card; give its number, as in "
			       "mic-native:0, or write ssh:HOST for a card with another host name",
			       whole);
	SCOPED_FREE char *address =
		str_format("%.*smic%lu", (int)(name - card), card, strtoul(number, NULL, 10));
	return ssh_parse(target, whole, address);
}

static struct err *command_parse(struct target *target, enum target_kind kind, const char *whole,
				 const char *command)
{
	target->kind = kind;
	target->command = str_dup(command);
	if (!command[strspn(command, " \t\n")])
		return err_new(ERR_USAGE,
			       "'%s' lacks its command; write one like 'exec:docker exec -i web'",
			       whole);
	return NULL;
}

// What follows "SCHEME:", or NULL.
static const char *after_scheme(const char *text, const char *scheme)
{
	size_t len = strlen(scheme);
	return str_starts(text, scheme) && text[len] == ':' ? text + len + 1 : NULL;
}

struct err *target_parse(struct target *target, const char *text)
{
	const char *rest;
	*target = (struct target){ 0 };
	if (str_eq(text, "local"))
		return NULL;
	if ((rest = after_scheme(text, "exec")))
		return command_parse(target, TARGET_EXEC, text, rest);
	if ((rest = after_scheme(text, "shell")))
		return command_parse(target, TARGET_SHELL, text, rest);
	if ((rest = after_scheme(text, "mic-native")) || str_eq(text, "mic-native"))
		return card_parse(target, text, rest ? rest : "0");
	if (after_scheme(text, "mic-host-launch") || str_eq(text, "mic-host-launch"))
		return err_new(ERR_USAGE, "mic-host-launch is two machines, and only one will do "
					  "here; write local or mic-native:N");
	rest = after_scheme(text, "ssh");
	return ssh_parse(target, text, !rest ? text : str_starts(rest, "//") ? rest + 2 : rest);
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
