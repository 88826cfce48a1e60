#include "host/transport/known_hosts.h"

#include <ctype.h>

#include "host/transport/ssh_library.h"
#include "sonde/io.h"

// Only '*' and '?' are special; fnmatch would misread the brackets around a host with a port.
static bool pattern_matches(const char *pattern, const char *name)
{
	const char *after_star = NULL;
	const char *retry = NULL;
	while (*name) {
		if (*pattern == '*') {
			after_star = ++pattern;
			retry = name;
		} else if (*pattern == '?' ||
			   tolower((uint8_t)*pattern) == tolower((uint8_t)*name)) {
			pattern++;
			name++;
		} else if (after_star) {
			pattern = after_star;
			name = ++retry;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}

bool host_patterns_match(char *patterns, const char *name)
{
	bool matches = false;
	while (patterns) {
		const char *pattern = strsep(&patterns, ",");
		if (*pattern == '!' && pattern_matches(pattern + 1, name))
			return false;
		matches |= pattern_matches(pattern, name);
	}
	return matches;
}

static bool hosts_match(char *hosts, const char *type, const char *base64, const char *name)
{
	if (*hosts != '|')
		return host_patterns_match(hosts, name);
	SCOPED_FREE char *line = str_format("%s %s %s", hosts, type, base64);
	struct ssh_knownhosts_entry *entry = NULL;
	bool matches = ssh_known_hosts_parse_line(name, line, &entry) == SSH_OK;
	ssh_knownhosts_entry_free(entry);
	return matches;
}

void known_keys_parse(struct known_keys *keys, const char *name, const char *file, char *text)
{
	for (size_t line = 1; text; line++) {
		SCOPED(str_vec_deinit) struct str_vec words = { 0 };
		str_vec_split(&words, strsep(&text, "\n"), " \t\r");
		if (words.len < 3 || words.at[0][0] == '#')
			continue;
		enum known_role role = str_eq(words.at[0], "@revoked")		? KNOWN_REVOKED
				       : str_eq(words.at[0], "@cert-authority") ? KNOWN_AUTHORITY
										: KNOWN_KEY;
		char **fields = words.at + (role != KNOWN_KEY);
		if (fields + 3 <= words.at + words.len &&
		    hosts_match(fields[0], fields[1], fields[2], name))
			VEC_PUSH(keys,
				 { role, str_dup(fields[1]), str_dup(fields[2]), file, line });
	}
}

void known_keys_load(struct known_keys *keys, const char *name, const struct str_vec *files)
{
	VEC_EACH(file, files) {
		SCOPED_BUF struct buf text = { 0 };
		if (io_read_file(*file, &text, 256 * MIB))
			known_keys_parse(keys, name, *file, buf_text(&text));
	}
}

void known_keys_deinit(struct known_keys *keys)
{
	VEC_EACH(key, keys) {
		free(key->type);
		free(key->base64);
	}
	VEC_FREE(keys);
}

const struct known_key *known_keys_find(const struct known_keys *keys, enum known_role role,
					const char *base64)
{
	VEC_EACH(key, keys)
		if (key->role == role && (!base64 || str_eq(key->base64, base64)))
			return key;
	return NULL;
}
