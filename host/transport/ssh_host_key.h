// Decides whether a server is the one that was meant, as OpenSSH would.
#pragma once

#include "host/base/console.h"
#include "host/transport/known_hosts.h"
#include "host/transport/ssh_config.h"
#include "host/transport/ssh_library.h"

struct host_trust {
	char *name; // as the files have it
	struct known_keys keys;
	struct known_keys portless_keys; // for the same host on port 22
	bool doubtful;			 // the key changed, and the configuration lets that pass
};

void host_trust_init(struct host_trust *trust, const struct ssh_config *config);
void host_trust_deinit(struct host_trust *trust);

// The host key algorithms to offer, with those of the known keys first. The caller frees it.
char *host_trust_algorithms(const struct host_trust *trust, const struct ssh_config *config);

MUST_USE struct err *host_trust_check(struct host_trust *trust, ssh_session session,
				      const struct ssh_config *config, struct console *console);
