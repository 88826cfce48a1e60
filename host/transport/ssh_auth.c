#include "host/transport/ssh_auth.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "sonde/clock.h"
#include "sonde/io.h"

#define KEYBOARD_ROUNDS_MAX 16
#define ANSWER_PATIENCE_NS (60 * NS_PER_S)

struct attempt {
	ssh_session session;
	const struct ssh_config *config;
	struct console *console;
	bool may_ask, asked;
	bool unreadable_key; // of a kind that libssh does not know
	struct buf tried;    // for the error message
};

static bool answer_is_due(ssh_session session, uint64_t end_ns)
{
	if (!ssh_is_connected(session) || clock_now_ns() >= end_ns)
		return false;
	short events = ssh_get_poll_flags(session) & SSH_WRITE_PENDING ? POLLIN | POLLOUT : POLLIN;
	poll(&(struct pollfd){ ssh_get_fd(session), events, 0 }, 1, 20);
	return true;
}

// Repeats one of libssh's attempts until it is answered. A blocking one would wait out its timeout
// once the server hangs up on too many failures.
#define ANSWER_TO(session, call) \
	({ \
		int status_; \
		uint64_t end_ns_ = clock_now_ns() + ANSWER_PATIENCE_NS; \
		ssh_set_blocking(session, 0); \
		while ((status_ = (call)) == SSH_AUTH_AGAIN && answer_is_due(session, end_ns_)) \
			; \
		ssh_set_blocking(session, 1); \
		status_ == SSH_AUTH_AGAIN ? SSH_AUTH_ERROR : status_; \
	})

static void note_tried(struct attempt *attempt, const char *what, const char *detail)
{
	buf_format(&attempt->tried, "%s%s%s", attempt->tried.len ? ", " : "", what, detail);
}

static void secret_release(char **secret)
{
	if (*secret)
		explicit_bzero(*secret, strlen(*secret));
	free(*secret);
}

static char *ask(struct attempt *attempt, const char *prompt, bool secret)
{
	attempt->asked = true;
	return attempt->console->ask(attempt->console, prompt, secret);
}

// Without a callback, the crypto library would ask on the terminal by itself.
static int note_passphrase_needed(const char *prompt, char *buf, size_t len, int echo, int verify,
				  void *needed)
{
	(void)prompt, (void)echo, (void)verify;
	memset(buf, 0, len);
	*(bool *)needed = true;
	return -1;
}

static ssh_key key_load(const char *path, const char *passphrase, bool *encrypted)
{
	ssh_key key = NULL;
	ssh_pki_import_privkey_file(path, passphrase, note_passphrase_needed, encrypted, &key);
	return key;
}

static int key_offer(struct attempt *attempt, ssh_key key, const char *path)
{
	note_tried(attempt, "key ", path);
	int status =
		ANSWER_TO(attempt->session, ssh_userauth_publickey(attempt->session, NULL, key));
	ssh_key_free(key);
	return status;
}

static int try_plain_keys(struct attempt *attempt, struct str_vec *encrypted_paths)
{
	VEC_EACH(path, &attempt->config->identities) {
		bool encrypted = false;
		struct stat status;
		if (stat(*path, &status) != 0)
			continue;
		ssh_key key = key_load(*path, NULL, &encrypted);
		if (encrypted && !str_vec_has(encrypted_paths, *path))
			str_vec_add(encrypted_paths, *path);
		if (!key && !encrypted) {
			attempt->unreadable_key = true;
			note_tried(attempt, *path, " (cannot be read as a private key)");
		}
		int result = key ? key_offer(attempt, key, *path) : SSH_AUTH_DENIED;
		if (result != SSH_AUTH_DENIED)
			return result;
	}
	return SSH_AUTH_DENIED;
}

static int try_agent(struct attempt *attempt)
{
	const char *path = attempt->config->agent_socket;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if (!path || strlen(path) >= sizeof(address.sun_path))
		return SSH_AUTH_DENIED;
	memcpy(address.sun_path, path, strlen(path));
	SCOPED_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0)
		return SSH_AUTH_DENIED;
	note_tried(attempt, "ssh-agent", "");
	ssh_set_agent_socket(attempt->session, fd_take(&fd));
	return ANSWER_TO(attempt->session, ssh_userauth_agent(attempt->session, NULL));
}

// Nobody should type a passphrase for a key that the server will refuse.
static int public_half_offer(struct attempt *attempt, const char *path)
{
	SCOPED_FREE char *public_path = str_format("%s.pub", path);
	ssh_key key = NULL;
	if (ssh_pki_import_pubkey_file(public_path, &key) != SSH_OK)
		return SSH_AUTH_SUCCESS;
	int status = ANSWER_TO(attempt->session,
			       ssh_userauth_try_publickey(attempt->session, NULL, key));
	ssh_key_free(key);
	return status;
}

static int try_encrypted_key(struct attempt *attempt, const char *path)
{
	int status = public_half_offer(attempt, path);
	if (status != SSH_AUTH_SUCCESS) {
		note_tried(attempt, "key ", path);
		return status == SSH_AUTH_ERROR ? status : SSH_AUTH_DENIED;
	}
	SCOPED_FREE char *prompt = str_format("Enter passphrase for key '%s': ", path);
	for (unsigned round = 0; attempt->may_ask && round < attempt->config->password_prompts;
	     round++) {
		SCOPED(secret_release) char *passphrase = ask(attempt, prompt, true);
		bool encrypted = false;
		if (!passphrase || !*passphrase)
			break;
		ssh_key key = key_load(path, passphrase, &encrypted);
		if (key)
			return key_offer(attempt, key, path);
	}
	note_tried(attempt, path,
		   attempt->may_ask ? " (wrong passphrase)"
				    : " (needs its passphrase: use a terminal, or ssh-add)");
	return SSH_AUTH_DENIED;
}

static int try_keys(struct attempt *attempt)
{
	SCOPED(str_vec_deinit) struct str_vec encrypted = { 0 };
	int status = try_plain_keys(attempt, &encrypted);
	if (status == SSH_AUTH_DENIED)
		status = try_agent(attempt);
	VEC_EACH(path, &encrypted)
		if (status == SSH_AUTH_DENIED)
			status = try_encrypted_key(attempt, *path);
	return status;
}

static int try_keyboard(struct attempt *attempt)
{
	ssh_session session = attempt->session;
	int status = ANSWER_TO(session, ssh_userauth_kbdint(session, NULL, NULL));
	for (int round = 0; status == SSH_AUTH_INFO && round < KEYBOARD_ROUNDS_MAX; round++) {
		const char *instruction = ssh_userauth_kbdint_getinstruction(session);
		if (instruction && *instruction)
			console_note(attempt->console, "%s says: %s", attempt->config->alias,
				     instruction);
		for (int i = 0; i < ssh_userauth_kbdint_getnprompts(session); i++) {
			char echo = 0;
			const char *question =
				ssh_userauth_kbdint_getprompt(session, (unsigned)i, &echo);
			SCOPED_FREE char *prompt =
				str_format("(%s@%s) %s", attempt->config->user,
					   attempt->config->alias, question ? question : "");
			SCOPED(secret_release) char *answer = ask(attempt, prompt, !echo);
			ssh_userauth_kbdint_setanswer(session, (unsigned)i, answer ? answer : "");
		}
		status = ANSWER_TO(session, ssh_userauth_kbdint(session, NULL, NULL));
	}
	return status == SSH_AUTH_INFO ? SSH_AUTH_DENIED : status;
}

static int try_password(struct attempt *attempt)
{
	SCOPED_FREE char *prompt =
		str_format("%s@%s's password: ", attempt->config->user, attempt->config->alias);
	SCOPED(secret_release) char *password = ask(attempt, prompt, true);
	if (!password)
		return SSH_AUTH_DENIED;
	return ANSWER_TO(attempt->session, ssh_userauth_password(attempt->session, NULL, password));
}

static int try_typed(struct attempt *attempt, int method, int (*try_once)(struct attempt *))
{
	if (!(ssh_userauth_list(attempt->session, NULL) & method))
		return SSH_AUTH_DENIED;
	note_tried(attempt,
		   method == SSH_AUTH_METHOD_PASSWORD ? "password" : "keyboard-interactive",
		   attempt->may_ask ? "" : " (needs a terminal)");
	int status = SSH_AUTH_DENIED;
	for (unsigned round = 0; attempt->may_ask && status == SSH_AUTH_DENIED &&
				 round < attempt->config->password_prompts;
	     round++)
		status = try_once(attempt);
	return status;
}

static bool is_open(int status)
{
	return status == SSH_AUTH_DENIED || status == SSH_AUTH_PARTIAL;
}

struct err *ssh_authenticate(ssh_session session, const struct ssh_config *config,
			     bool may_send_password, struct console *console)
{
	struct attempt attempt = { session, config, console,
				   .may_ask = console->ask && !config->batch_mode };
	// Keys go first: asking which methods the server has would cost a round trip.
	int status = config->use_keys ? try_keys(&attempt) : SSH_AUTH_DENIED;
	if (is_open(status) && !ssh_userauth_list(session, NULL))
		status = ssh_userauth_none(session, NULL);
	bool other_methods = ssh_userauth_list(session, NULL) &
			     (SSH_AUTH_METHOD_GSSAPI_MIC | SSH_AUTH_METHOD_HOSTBASED);
	bool openssh_may = config->has_openssh && !attempt.asked &&
			   (other_methods || attempt.unreadable_key || status == SSH_AUTH_ERROR ||
			    (!attempt.may_ask && getenv("SSH_ASKPASS")) || config->agent_socket);
	if (is_open(status) && !openssh_may && may_send_password && config->use_keyboard)
		status = try_typed(&attempt, SSH_AUTH_METHOD_INTERACTIVE, try_keyboard);
	if (is_open(status) && !openssh_may && may_send_password && config->use_password)
		status = try_typed(&attempt, SSH_AUTH_METHOD_PASSWORD, try_password);

	SCOPED_FREE char *tried = buf_take_text(&attempt.tried);
	if (status == SSH_AUTH_SUCCESS)
		return NULL;
	if (!openssh_may && strstr(ssh_get_error(session), "Too many"))
		return err_new(
			ERR_FAILED,
			"%s refused the login as %s after too many attempts (tried: %s); check "
			"the user name, or name the right key with -identity, which goes first",
			config->alias, config->user, tried);
	if (!openssh_may && status == SSH_AUTH_ERROR)
		return err_new(
			ERR_FAILED,
			"the login to %s as %s broke off (tried: %s); check the link, and the "
			"server's log",
			config->alias, config->user, *tried ? tried : "nothing");
	return err_new(openssh_may ? ERR_UNSUPPORTED : ERR_FAILED,
		       "%s refused the login as %s (tried: %s); check the user name, and add your "
		       "key with 'ssh-copy-id %s@%s' or name it with -identity",
		       config->alias, config->user, *tried ? tried : "nothing, as there is no key",
		       config->user, config->alias);
}
