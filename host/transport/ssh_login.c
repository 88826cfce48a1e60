#include "host/transport/ssh_login.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "host/transport/ssh_auth.h"
#include "host/transport/ssh_host_key.h"
#include "sonde/clock.h"
#include "sonde/io.h"

// A slow board can take long over a key exchange, and PAM over a wrong password.
#define LOGIN_TIMEOUT_S 60

static void tcp_enable(int fd, int option)
{
	setsockopt(fd, IPPROTO_TCP, option, &(int){ 1 }, sizeof(int));
}

static int connect_within(const struct addrinfo *address, unsigned timeout_s)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int code = fd < 0 || connect(fd, address->ai_addr, address->ai_addrlen) != 0 ? errno : 0;
	if (code == EINPROGRESS) {
		code = ETIMEDOUT;
		if (poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, (int)MIN(timeout_s, 3600) * 1000) >
		    0)
			getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) });
	}
	if (code)
		fd_release(&fd);
	errno = code;
	return fd;
}

static struct err *tcp_connect(const struct ssh_config *config, int *fd)
{
	struct addrinfo hints = { .ai_family = config->address_family, .ai_socktype = SOCK_STREAM };
	struct addrinfo *addresses;
	SCOPED_FREE char *port = str_format("%u", config->port);
	int status = getaddrinfo(config->host_name, port, &hints, &addresses);
	if (status)
		return err_new(
			ERR_LINK,
			"unknown host %s: %s; check the name, or define it in your SSH config",
			config->host_name, gai_strerror(status));
	*fd = -1;
	for (const struct addrinfo *address = addresses; address && *fd < 0;
	     address = address->ai_next)
		*fd = connect_within(address, config->connect_timeout_s);
	int reason = errno;
	freeaddrinfo(addresses);
	if (*fd < 0)
		return err_new(ERR_LINK,
			       "cannot connect to %s port %u: %s; check that the machine is up, "
			       "and that its SSH server listens on that port",
			       config->host_name, config->port, strerror(reason));
	tcp_enable(*fd, TCP_NODELAY);
	return NULL;
}

static bool options_set(ssh_session session, const struct ssh_config *config,
			const struct host_trust *trust)
{
	SCOPED_FREE char *host_key_types = host_trust_algorithms(trust, config);
	const struct {
		enum ssh_options_e option;
		const void *value;
	} settings[] = {
		{ SSH_OPTIONS_PROCESS_CONFIG, &(bool){ false } },
		{ SSH_OPTIONS_TIMEOUT, &(long){ LOGIN_TIMEOUT_S } },
		// The socket is ours, and so is the check of the key.
		{ SSH_OPTIONS_HOST, "target" },
		{ SSH_OPTIONS_KNOWNHOSTS, "/dev/null" },
		{ SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null" },
		{ SSH_OPTIONS_USER, config->user },
		{ SSH_OPTIONS_HOSTKEYS, host_key_types },
		{ SSH_OPTIONS_KEY_EXCHANGE, config->key_exchanges },
		{ SSH_OPTIONS_CIPHERS_C_S, config->ciphers },
		{ SSH_OPTIONS_CIPHERS_S_C, config->ciphers },
		{ SSH_OPTIONS_HMAC_C_S, config->macs },
		{ SSH_OPTIONS_HMAC_S_C, config->macs },
		{ SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, config->user_key_types },
		{ SSH_OPTIONS_COMPRESSION, config->compression ? "yes" : NULL },
		// The script, the agent and the requests shrink to half or less, and expanding them
		// costs the target little. What comes back is compressed already.
		{ SSH_OPTIONS_COMPRESSION_C_S, "zlib@openssh.com,none" },
		{ SSH_OPTIONS_COMPRESSION_LEVEL, &(int){ 1 } },
	};
	ARRAY_EACH(setting, settings)
		if (setting->value &&
		    ssh_options_set(session, setting->option, setting->value) != 0)
			return false;
	return true;
}

// Something that accepts connections and says nothing is given the connect timeout, not the
// login's. Our own banner goes first, or the server's offer of algorithms would come a round trip
// later.
static struct err *banner_await(ssh_session session, const struct ssh_config *config, int *status)
{
	uint64_t deadline_ns = clock_now_ns() + config->connect_timeout_s * NS_PER_S;
	ssh_set_blocking(session, 0);
	while ((*status = ssh_connect(session)) == SSH_AGAIN && !ssh_get_serverbanner(session) &&
	       clock_now_ns() < deadline_ns)
		poll(&(struct pollfd){ ssh_get_fd(session), POLLIN, 0 }, 1, 10);
	ssh_set_blocking(session, 1);
	if (*status != SSH_AGAIN || ssh_get_serverbanner(session))
		return NULL;
	return err_new(ERR_LINK,
		       "%s port %u accepted the connection, then said nothing for %u s; check that "
		       "an SSH server listens there, or raise ConnectTimeout",
		       config->host_name, config->port, config->connect_timeout_s);
}

static struct err *handshake(ssh_session session, const struct ssh_config *config,
			     const struct host_trust *trust)
{
	if (known_keys_find(&trust->keys, KNOWN_AUTHORITY, NULL) && config->has_openssh)
		return err_new(ERR_UNSUPPORTED, "libssh cannot check host certificates");
	if (!options_set(session, config, trust))
		return err_new(ERR_UNSUPPORTED,
			       "libssh has none of the configured algorithms: %s; install "
			       "OpenSSH's client",
			       ssh_get_error(session));
	SCOPED_FD int fd = -1;
	TRY(tcp_connect(config, &fd));
	ssh_options_set(session, SSH_OPTIONS_FD, &(int){ fd_take(&fd) });
	int status;
	TRY(banner_await(session, config, &status));
	if ((status == SSH_AGAIN ? ssh_connect(session) : status) != SSH_OK)
		return err_new(
			config->has_openssh ? ERR_UNSUPPORTED : ERR_LINK,
			"no SSH connection to %s port %u: %s; check that an SSH server "
			"listens there, or install OpenSSH's client, which knows more of them",
			config->host_name, config->port, ssh_get_error(session));
	return NULL;
}

// The server sends two small packets in a row here, and holds the second until we acknowledge the
// first. The kernel drops TCP_QUICKACK all the time, so it is set again before every wait.
static int channel_open(struct ssh_link *link)
{
	int fd = ssh_get_fd(link->session);
	uint64_t deadline_ns = clock_now_ns() + LOGIN_TIMEOUT_S * NS_PER_S;
	int status;
	ssh_set_blocking(link->session, 0);
	while ((status = ssh_channel_open_session(link->channel)) == SSH_AGAIN &&
	       clock_now_ns() < deadline_ns) {
		tcp_enable(fd, TCP_QUICKACK);
		poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 10);
	}
	ssh_set_blocking(link->session, 1);
	return status;
}

static struct err *login(struct ssh_link *link, const struct ssh_config *config,
			 const char *command, struct console *console)
{
	SCOPED(host_trust_deinit) struct host_trust trust;
	host_trust_init(&trust, config);
	TRY(handshake(link->session, config, &trust));
	TRY(host_trust_check(&trust, link->session, config, console));
	TRY(ssh_authenticate(link->session, config, !trust.doubtful, console));
	link->channel = ssh_channel_new(link->session);
	if (!link->channel || channel_open(link) != SSH_OK ||
	    ssh_channel_request_exec(link->channel, command) != SSH_OK)
		return err_new(ERR_LINK,
			       "%s accepted the login, but runs no command: %s; check that 'ssh %s "
			       "true' works",
			       config->alias, ssh_get_error(link->session), config->alias);
	return NULL;
}

struct err *ssh_login(struct ssh_link *link, const struct ssh_config *config, const char *command,
		      struct console *console)
{
	*link = (struct ssh_link){ .session = mem_check(ssh_new()) };
	struct err *err = login(link, config, command, console);
	if (err)
		ssh_link_close(link);
	return err;
}

static bool is_same_file(int fd, const struct stat *known)
{
	struct stat status;
	return fstat(fd, &status) == 0 && status.st_dev == known->st_dev &&
	       status.st_ino == known->st_ino;
}

// libssh leaves a socket that it was given open, unless its farewell cannot be written; some
// versions always close it. By then another thread may have been given the same number.
void ssh_link_close(struct ssh_link *link)
{
	struct stat socket;
	int fd = ssh_get_fd(link->session);
	bool was_open = fstat(fd, &socket) == 0;
	ssh_set_blocking(link->session, 0);
	ssh_disconnect(link->session);
	ssh_free(link->session);
	if (was_open && is_same_file(fd, &socket))
		close(fd);
	*link = (struct ssh_link){ 0 };
}
