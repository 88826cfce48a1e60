// The SSH configuration for one host. libssh's own reader skips much without a word, so OpenSSH
// resolves it where it is installed.
#pragma once

#include "host/transport/target.h"

enum host_key_policy {
	HOST_KEY_ASK,
	HOST_KEY_STRICT,
	HOST_KEY_ACCEPT_NEW,
	HOST_KEY_LAX,
};

struct ssh_config {
	bool has_openssh;
	bool needs_openssh; // it asks for something that libssh cannot do
	char *alias, *host_name, *user;
	unsigned port, connect_timeout_s;
	int address_family;
	char *host_key_alias, *agent_socket; // may be NULL, as may the next line
	char *ciphers, *macs, *key_exchanges, *host_key_types, *user_key_types;
	struct str_vec identities, user_known_hosts, global_known_hosts;
	enum host_key_policy policy;
	bool batch_mode, identities_only, hash_known_hosts, compression;
	bool use_keys, use_password, use_keyboard;
	unsigned password_prompts;
};

MUST_USE struct err *ssh_config_resolve(struct ssh_config *config, const struct target *target,
					const struct login_options *options);
void ssh_config_deinit(struct ssh_config *config);

// Sets OpenSSH's defaults, then reads what `ssh -G` printed. It changes `text`.
void ssh_config_parse(struct ssh_config *config, char *text);

// "ssh" and the options that stand for the command line's; the caller adds the host.
void ssh_command_begin(struct str_vec *argv, const struct target *target,
		       const struct login_options *options);
