#include "host/transport/ssh_host_key.h"

#include <ctype.h>
#include <strings.h>

#include "host/base/fs.h"

#define DEFAULT_ALGORITHMS \
	"ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512," \
	"rsa-sha2-256"

struct server_key {
	const char *type;
	char *base64, *fingerprint;
};

static void keys_load(struct known_keys *keys, const char *name, const struct ssh_config *config)
{
	known_keys_load(keys, name, &config->user_known_hosts);
	known_keys_load(keys, name, &config->global_known_hosts);
}

void host_trust_init(struct host_trust *trust, const struct ssh_config *config)
{
	SCOPED_FREE char *host =
		str_dup(config->host_key_alias ? config->host_key_alias : config->host_name);
	for (char *at = host; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	bool with_port = !config->host_key_alias && config->port != 22;
	*trust = (struct host_trust){ .name = with_port ? str_format("[%s]:%u", host, config->port)
							: str_dup(host) };
	keys_load(&trust->keys, trust->name, config);
	if (with_port && !known_keys_find(&trust->keys, KNOWN_KEY, NULL))
		keys_load(&trust->portless_keys, host, config);
}

void host_trust_deinit(struct host_trust *trust)
{
	free(trust->name);
	known_keys_deinit(&trust->keys);
	known_keys_deinit(&trust->portless_keys);
}

static bool algorithm_is_known(const struct known_keys *keys, const char *algorithm)
{
	VEC_EACH(key, keys)
		if (key->role == KNOWN_KEY &&
		    str_eq(key->type, str_starts(algorithm, "rsa-sha2-") ? "ssh-rsa" : algorithm))
			return true;
	return false;
}

char *host_trust_algorithms(const struct host_trust *trust, const struct ssh_config *config)
{
	SCOPED(str_vec_deinit) struct str_vec algorithms = { 0 };
	struct buf list = { 0 };
	str_vec_split(&algorithms,
		      config->host_key_types ? config->host_key_types : DEFAULT_ALGORITHMS, ",");
	for (int known = 1; known >= 0; known--)
		VEC_EACH(algorithm, &algorithms)
			if (!strchr(*algorithm, '@') &&
			    algorithm_is_known(&trust->keys, *algorithm) == known)
				buf_format(&list, "%s%s", list.len ? "," : "", *algorithm);
	return buf_take_text(&list);
}

static void server_key_deinit(struct server_key *key)
{
	ssh_string_free_char(key->base64);
	ssh_string_free_char(key->fingerprint);
}

static bool server_key_init(struct server_key *out, ssh_session session)
{
	ssh_key key = NULL;
	unsigned char *hash = NULL;
	size_t hash_len = 0;
	if (ssh_get_server_publickey(session, &key) == SSH_OK &&
	    ssh_pki_export_pubkey_base64(key, &out->base64) == SSH_OK &&
	    ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &hash_len) == 0) {
		out->type = ssh_key_type_to_char(ssh_key_type(key));
		out->fingerprint =
			ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, hash_len);
	}
	ssh_clean_pubkey_hash(&hash);
	ssh_key_free(key);
	return out->type && out->fingerprint;
}

static void key_remember(const struct host_trust *trust, const struct server_key *key,
			 const struct ssh_config *config, struct console *console)
{
	if (!config->user_known_hosts.len || str_eq(config->user_known_hosts.at[0], "/dev/null"))
		return;
	const char *path = config->user_known_hosts.at[0];
	SCOPED_FREE char *dir = path_dir(path);
	fs_make_dirs(dir, 0700);
	SCOPED_FD int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	int reason = errno;
	char last = '\n';
	bool ends_open = pread(fd, &last, 1, lseek(fd, 0, SEEK_END) - 1) == 1 && last != '\n';
	SCOPED_FREE char *line = str_format("%s%s %s %s\n", ends_open ? "\n" : "", trust->name,
					    key->type, key->base64);
	if (fd >= 0 && io_write_all(fd, line, strlen(line)))
		console_note(console, "added the %s key of %s to %s", key->type, trust->name, path);
	else
		console_note(console,
			     "cannot add the key of %s to %s: %s; until that is mended, the host "
			     "stays unknown",
			     trust->name, path, strerror(fd < 0 ? reason : errno));
}

static bool user_trusts(const struct host_trust *trust, const struct server_key *key,
			struct console *console)
{
	SCOPED_FREE char *prompt =
		str_format("The host %s is not known yet. Its %s key has the fingerprint\n  %s\n"
			   "Are you sure you want to continue connecting (yes/no/[fingerprint])? ",
			   trust->name, key->type, key->fingerprint);
	for (const char *question = prompt;;
	     question = "Please type 'yes', 'no' or the fingerprint: ") {
		SCOPED_FREE char *answer = console->ask(console, question, false);
		if (!answer || !*answer || strcasecmp(answer, "no") == 0)
			return false;
		if (strcasecmp(answer, "yes") == 0 || str_eq(answer, key->fingerprint))
			return true;
	}
}

static struct err *unknown_key(const struct host_trust *trust, const struct server_key *key,
			       const struct ssh_config *config, struct console *console)
{
	bool may_ask = config->policy == HOST_KEY_ASK && console->ask && !config->batch_mode;
	if (config->policy == HOST_KEY_STRICT || (config->policy == HOST_KEY_ASK && !may_ask))
		return err_new(ERR_FAILED,
			       "the host key of %s is not known (%s %s); check it, then accept it "
			       "by running 'ssh %s' once on a terminal, or add it to your "
			       "known_hosts file",
			       trust->name, key->type, key->fingerprint, config->alias);
	// libssh cannot write a hashed entry.
	if (config->hash_known_hosts && config->has_openssh)
		return err_new(ERR_UNSUPPORTED, "the new host key is to be stored hashed");
	if (may_ask && !user_trusts(trust, key, console))
		return err_new(ERR_FAILED,
			       "the host key of %s was not accepted; compare its fingerprint with "
			       "the server's own",
			       trust->name);
	key_remember(trust, key, config, console);
	return NULL;
}

struct err *host_trust_check(struct host_trust *trust, ssh_session session,
			     const struct ssh_config *config, struct console *console)
{
	SCOPED(server_key_deinit) struct server_key key = { 0 };
	if (!server_key_init(&key, session))
		return err_new(ERR_UNSUPPORTED,
			       "cannot read the host key of %s; install OpenSSH's client",
			       trust->name);
	const struct known_key *entry = known_keys_find(&trust->keys, KNOWN_REVOKED, key.base64);
	if (!entry)
		entry = known_keys_find(&trust->portless_keys, KNOWN_REVOKED, key.base64);
	if (entry)
		return err_new(ERR_FAILED,
			       "the host key of %s is revoked in %s:%zu, so it may be stolen; ask "
			       "the host's administrator for a new one",
			       trust->name, entry->file, entry->line);
	if (known_keys_find(&trust->keys, KNOWN_KEY, key.base64) ||
	    known_keys_find(&trust->portless_keys, KNOWN_KEY, key.base64))
		return NULL;
	entry = known_keys_find(&trust->keys, KNOWN_KEY, NULL);
	if (!entry)
		return unknown_key(trust, &key, config, console);
	struct err *changed =
		err_new(ERR_FAILED,
			"the host key of %s has changed: it is now %s %s, not the one in %s:%zu, "
			"and someone may be intercepting the connection; "
			"if the host was reinstalled, run: ssh-keygen -f '%s' -R '%s'",
			trust->name, key.type, key.fingerprint, entry->file, entry->line,
			entry->file, trust->name);
	if (config->policy != HOST_KEY_LAX)
		return changed;
	console_note(console,
		     "warning: %s (going on without passwords, since StrictHostKeyChecking is off)",
		     changed->message);
	err_destroy(changed);
	trust->doubtful = true;
	return NULL;
}
