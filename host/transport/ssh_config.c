#include "host/transport/ssh_config.h"

#include <pwd.h>
#include <sys/socket.h>

#include "host/transport/command.h"
#include "host/transport/ssh_config_file.h"
#include "sonde/io.h"

#define DEFAULT_TIMEOUT_S 15
#define OPENSSH_FAILURE 255

// With any value but "none", "no" or "false", these are beyond libssh.
static const char *const openssh_only[] = {
	"bindaddress",
	"bindinterface",
	"certificatefile",
	"forwardagent",
	"hostbasedauthentication",
	"knownhostscommand",
	"pkcs11provider",
	"preferredauthentications",
	"revokedhostkeys",
	"setenv",
	"verifyhostkeydns",
	"checkhostip",
	"nohostauthenticationforlocalhost",
};

#define FIELD(key, name) \
	{ \
		key, offsetof(struct ssh_config, name) \
	}
struct field {
	const char *key;
	size_t offset;
};

static const struct field text_fields[] = {
	FIELD("hostname", host_name),
	FIELD("user", user),
	FIELD("hostkeyalias", host_key_alias),
	FIELD("identityagent", agent_socket),
	FIELD("ciphers", ciphers),
	FIELD("macs", macs),
	FIELD("kexalgorithms", key_exchanges),
	FIELD("hostkeyalgorithms", host_key_types),
	FIELD("pubkeyacceptedalgorithms", user_key_types),
	FIELD("pubkeyacceptedkeytypes", user_key_types),
};

static const struct field flag_fields[] = {
	FIELD("batchmode", batch_mode),
	FIELD("identitiesonly", identities_only),
	FIELD("hashknownhosts", hash_known_hosts),
	FIELD("compression", compression),
	FIELD("pubkeyauthentication", use_keys),
	FIELD("passwordauthentication", use_password),
	FIELD("kbdinteractiveauthentication", use_keyboard),
};

static const struct field number_fields[] = {
	FIELD("port", port),
	FIELD("connecttimeout", connect_timeout_s),
	FIELD("numberofpasswordprompts", password_prompts),
};

static bool is_off(const char *value)
{
	return !strcasecmp(value, "none") || !strcasecmp(value, "no") ||
	       !strcasecmp(value, "false") || !strcasecmp(value, "off");
}

// As OpenSSH does, this takes the home folder from the password file.
static char *path_expand(struct ssh_config *config, const char *path)
{
	const struct passwd *account = getpwuid(getuid());
	bool in_home = str_starts(path, "~/") || str_starts(path, "%d/");
	const char *rest = in_home ? strchr(path, '/') : path;
	config->needs_openssh |= strpbrk(rest, "%$") || *rest == '~';
	return str_format("%s%s", in_home && account ? account->pw_dir : "", rest);
}

// Paths are joined by spaces, so a piece that cannot begin one may belong to the one before.
static void paths_parse(struct ssh_config *config, struct str_vec *paths, const char *value)
{
	SCOPED(str_vec_deinit) struct str_vec pieces = { 0 };
	str_vec_deinit(paths);
	str_vec_split(&pieces, is_off(value) ? "" : value, " ");
	VEC_EACH(piece, &pieces) {
		config->needs_openssh |= paths->len && !strchr("/~", **piece);
		VEC_PUSH(paths, path_expand(config, *piece));
	}
}

static void setting_parse(struct ssh_config *config, const char *key, const char *value)
{
	char *base = (char *)config;
	ARRAY_EACH(name, openssh_only)
		config->needs_openssh |= str_eq(key, *name) && !is_off(value);
	ARRAY_EACH(field, text_fields)
		if (str_eq(key, field->key))
			str_replace((char **)(base + field->offset), str_dup(value));
	ARRAY_EACH(field, flag_fields)
		if (str_eq(key, field->key))
			*(bool *)(base + field->offset) = !is_off(value);
	ARRAY_EACH(field, number_fields)
		if (str_eq(key, field->key) && !is_off(value))
			*(unsigned *)(base + field->offset) = (unsigned)strtoul(value, NULL, 10);

	if (str_eq(key, "identityfile") && !is_off(value))
		VEC_PUSH(&config->identities, path_expand(config, value));
	else if (str_eq(key, "userknownhostsfile"))
		paths_parse(config, &config->user_known_hosts, value);
	else if (str_eq(key, "globalknownhostsfile"))
		paths_parse(config, &config->global_known_hosts, value);
	else if (str_eq(key, "addressfamily"))
		config->address_family = str_eq(value, "inet")	  ? AF_INET
					 : str_eq(value, "inet6") ? AF_INET6
								  : AF_UNSPEC;
	else if (str_eq(key, "proxycommand") || str_eq(key, "proxyjump")) // "false" is a command
		config->needs_openssh |= strcasecmp(value, "none") != 0;
	else if (str_eq(key, "controlpath")) // a master may hold a login that took a second factor
		config->needs_openssh |= access(value, F_OK) == 0;
	else if (str_eq(key, "stricthostkeychecking"))
		config->policy = is_off(value)			    ? HOST_KEY_LAX
				 : !strcasecmp(value, "ask")	    ? HOST_KEY_ASK
				 : !strcasecmp(value, "accept-new") ? HOST_KEY_ACCEPT_NEW
								    : HOST_KEY_STRICT;
}

void ssh_config_parse(struct ssh_config *config, char *text)
{
	config->port = 22;
	config->password_prompts = 3;
	config->use_keys = config->use_password = config->use_keyboard = true;
	while (text) {
		char *value = strsep(&text, "\n");
		const char *key = strsep(&value, " ");
		if (value)
			setting_parse(config, key, value);
	}
	if (!config->connect_timeout_s)
		config->connect_timeout_s = DEFAULT_TIMEOUT_S;
}

void ssh_command_begin(struct str_vec *argv, const struct target *target,
		       const struct login_options *options)
{
	str_vec_add(argv, "ssh");
	if (options->ssh_config)
		VEC_PUSH(argv, str_format("-F%s", options->ssh_config));
	if (target->user)
		VEC_PUSH(argv, str_format("-l%s", target->user));
	if (target->port)
		VEC_PUSH(argv, str_format("-p%u", target->port));
	VEC_EACH(identity, options->identities)
		VEC_PUSH(argv, str_format("-i%s", *identity));
	// A helper that the user insists on takes no terminal, and BatchMode would turn it off.
	if (options->unattended && !getenv("SSH_ASKPASS_REQUIRE"))
		str_vec_add(argv, "-oBatchMode=yes");
}

// What `ssh -G` would have printed: the command line, then the files, then the defaults.
static struct err *describe_from_files(struct ssh_config *config, struct buf *text,
				       const struct target *target,
				       const struct login_options *options)
{
	const struct passwd *account = getpwuid(getuid());
	SCOPED(ssh_settings_deinit) struct ssh_settings settings = { .alias = target->host };
	SCOPED_FREE char *own_dir = path_expand(config, "~/.ssh");
	SCOPED_FREE char *own_file = str_format("%s/config", own_dir);
	SCOPED_FREE char *port = str_format("%u", target->port);
	if (target->user)
		ssh_settings_add(&settings, "user", target->user);
	if (target->port)
		ssh_settings_add(&settings, "port", port);
	VEC_EACH(identity, options->identities)
		ssh_settings_add(&settings, "identityfile", *identity);
	TRY(ssh_settings_read(&settings, options->ssh_config ? options->ssh_config : own_file,
			      own_dir));
	if (!options->ssh_config)
		TRY(ssh_settings_read(&settings, "/etc/ssh/ssh_config", "/etc/ssh"));
	ssh_settings_add(&settings, "proxycommand", "none");
	ssh_settings_add(&settings, "proxyjump", "none");
	if (!strstr(buf_text(&settings.text), "proxycommand none\n") ||
	    !strstr(buf_text(&settings.text), "proxyjump none\n"))
		return err_new(ERR_FAILED,
			       "%s is behind a proxy, which takes OpenSSH's client; install it",
			       target->host);

	ssh_settings_add(&settings, "hostname", "%h");
	if (account)
		ssh_settings_add(&settings, "user", account->pw_name);
	ssh_settings_add(&settings, "userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2");
	ssh_settings_add(&settings, "globalknownhostsfile", "/etc/ssh/ssh_known_hosts");
	if (!str_vec_has(&settings.keys, "identityfile"))
		buf_put_text(&settings.text, "identityfile ~/.ssh/id_rsa\nidentityfile "
					     "~/.ssh/id_ecdsa\nidentityfile ~/.ssh/id_ed25519\n");
	text->len = 0;
	buf_put(text, settings.text.at, settings.text.len);
	return NULL;
}

// What the settings alone do not show.
static void surroundings_check(struct ssh_config *config)
{
	if (!config->agent_socket || str_eq(config->agent_socket, "SSH_AUTH_SOCK")) {
		const char *socket = getenv("SSH_AUTH_SOCK");
		str_replace(&config->agent_socket, socket && *socket ? str_dup(socket) : NULL);
	} else {
		str_replace(&config->agent_socket,
			    is_off(config->agent_socket)
				    ? NULL
				    : path_expand(config, config->agent_socket));
	}
	VEC_EACH(identity, &config->identities) {
		SCOPED_FREE char *certificate = str_format("%s-cert.pub", *identity);
		config->needs_openssh |=
			access(certificate, F_OK) == 0 ||
			(str_ends(*identity, "_sk") && access(*identity, F_OK) == 0);
	}
	// libssh cannot pick among an agent's keys, or call a helper for passwords.
	config->needs_openssh |=
		(config->identities_only && config->agent_socket) || getenv("SSH_ASKPASS_REQUIRE");
}

struct err *ssh_config_resolve(struct ssh_config *config, const struct target *target,
			       const struct login_options *options)
{
	if (options->ssh_config && !str_eq(options->ssh_config, "none") &&
	    access(options->ssh_config, R_OK) != 0)
		return err_os(errno, "read the SSH configuration %s", options->ssh_config);
	VEC_EACH(identity, options->identities)
		if (access(*identity, R_OK) != 0)
			return err_os(errno, "read the key %s", *identity);

	SCOPED(str_vec_deinit) struct str_vec argv = { 0 };
	SCOPED_BUF struct buf text = { 0 };
	SCOPED_BUF struct buf errors = { 0 };
	ssh_command_begin(&argv, target, options);
	str_vec_split(&argv, "-G -T --", " ");
	str_vec_add(&argv, target->host);
	int status = command_capture(&argv, &text, &errors);
	// Another program called ssh, or one too old for -G, is as good as none.
	if (status == OPENSSH_FAILURE && !strstr(buf_text(&errors), "usage:"))
		return err_new(
			ERR_FAILED,
			"cannot use the SSH configuration: %.*s; mend it until 'ssh -G %s' works",
			(int)strcspn(buf_text(&errors), "\r\n"), buf_text(&errors), target->host);
	config->has_openssh = status == 0 && strstr(buf_text(&text), "hostname ");
	if (!config->has_openssh)
		TRY(describe_from_files(config, &text, target, options));
	config->alias = str_dup(target->host);
	ssh_config_parse(config, buf_text(&text));
	surroundings_check(config);
	if (!config->host_name || !config->user)
		return err_new(ERR_FAILED,
			       "cannot tell which user to log in to %s as; write user@%s",
			       target->host, target->host);
	config->needs_openssh &= config->has_openssh;
	return NULL;
}

void ssh_config_deinit(struct ssh_config *config)
{
	ARRAY_EACH(field, text_fields)
		str_replace((char **)((char *)config + field->offset), NULL);
	free(config->alias);
	str_vec_deinit(&config->identities);
	str_vec_deinit(&config->user_known_hosts);
	str_vec_deinit(&config->global_known_hosts);
}
