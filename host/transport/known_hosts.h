// What the known-hosts files say about one host. libssh reads only two, and accepts revoked keys.
#pragma once

#include "sonde/vec.h"

enum known_role {
	KNOWN_KEY,
	KNOWN_REVOKED,
	KNOWN_AUTHORITY,
};

struct known_key {
	enum known_role role;
	char *type, *base64;
	const char *file; // borrowed
	size_t line;
};

VEC_DECLARE(known_keys, struct known_key);

// Whether a list like "*.lab,!gate.lab" has the name. It changes the list.
bool host_patterns_match(char *patterns, const char *name);

// Appends the entries for `name`, which is "host" or "[host]:port" in lower case. It changes
// `text`.
void known_keys_parse(struct known_keys *keys, const char *name, const char *file, char *text);
void known_keys_load(struct known_keys *keys, const char *name, const struct str_vec *files);
void known_keys_deinit(struct known_keys *keys);

// The first entry with that role and key; with any key if `base64` is NULL.
const struct known_key *known_keys_find(const struct known_keys *keys, enum known_role role,
					const char *base64);
