#include "host/transport/ssh_config_file.h"

#include <ctype.h>
#include <glob.h>
#include <strings.h>

#include "host/transport/known_hosts.h"
#include "sonde/io.h"

#define FILES_MAX 256 // which also ends a file that includes itself

void ssh_settings_deinit(struct ssh_settings *settings)
{
	str_vec_deinit(&settings->keys);
	buf_deinit(&settings->text);
	free(settings->host_name);
}

void ssh_settings_add(struct ssh_settings *settings, const char *key, const char *value)
{
	// A list that amends OpenSSH's algorithms leaves libssh's own in place.
	if ((str_vec_has(&settings->keys, key) && !str_eq(key, "identityfile")) ||
	    strchr("+-^", *value))
		return;
	str_vec_add(&settings->keys, key);
	const char *token = str_eq(key, "hostname") ? strstr(value, "%h") : NULL;
	SCOPED_FREE char *expanded = token ? str_format("%.*s%s%s", (int)(token - value), value,
							settings->alias, token + 2)
					   : str_dup(value);
	buf_format(&settings->text, "%s %s\n", key, expanded);
	if (str_eq(key, "hostname"))
		settings->host_name = MEM_TAKE(expanded);
}

static void words_split(struct str_vec *words, const char *line)
{
	for (; *(line += strspn(line, words->len == 1 ? " \t\r=" : " \t\r")) && *line != '#';) {
		bool quoted = *line == '"';
		size_t len = strcspn(line + quoted, quoted	 ? "\""
						    : words->len ? " \t\r"
								 : " \t\r=");
		VEC_PUSH(words, str_from(line + quoted, len));
		line += quoted + len;
		line += *line && (quoted || !len);
	}
}

static char *words_joined(const struct str_vec *words, const char *separator)
{
	struct buf out = { 0 };
	for (size_t i = 1; i < words->len; i++)
		buf_format(&out, "%s%s", i > 1 ? separator : "", words->at[i]);
	return buf_take_text(&out);
}

static struct err *match_evaluate(const struct ssh_settings *settings, const struct str_vec *words,
				  bool *matches)
{
	*matches = true;
	for (size_t i = 1; i < words->len; i++) {
		const char *test = words->at[i];
		bool by_host_name = strcasecmp(test, "host") == 0;
		if (strcasecmp(test, "all") == 0)
			continue;
		if ((!by_host_name && strcasecmp(test, "originalhost") != 0) || ++i == words->len)
			return err_new(ERR_FAILED,
				       "the SSH configuration has 'Match %s', which takes "
				       "OpenSSH's client; install it",
				       test);
		*matches &= host_patterns_match(words->at[i], by_host_name && settings->host_name
								      ? settings->host_name
								      : settings->alias);
	}
	return NULL;
}

static struct err *include(struct ssh_settings *settings, const char *pattern,
			   const char *include_dir)
{
	SCOPED_FREE char *path = strchr("/~", *pattern) ? str_dup(pattern)
							: str_format("%s/%s", include_dir, pattern);
	SCOPED(globfree) glob_t found = { 0 };
	glob(path, GLOB_TILDE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		TRY(ssh_settings_read(settings, found.gl_pathv[i], include_dir));
	return NULL;
}

struct err *ssh_settings_parse(struct ssh_settings *settings, char *text, const char *include_dir)
{
	for (bool applies = true; text;) {
		SCOPED(str_vec_deinit) struct str_vec words = { 0 };
		words_split(&words, strsep(&text, "\n"));
		if (words.len < 2)
			continue;
		char *key = words.at[0];
		for (char *at = key; *at; at++)
			*at = (char)tolower((uint8_t)*at);
		SCOPED_FREE char *value = words_joined(&words, str_eq(key, "host") ? "," : " ");
		if (str_eq(key, "host"))
			applies = host_patterns_match(value, settings->alias);
		else if (str_eq(key, "match"))
			TRY(match_evaluate(settings, &words, &applies));
		else if (applies && !str_eq(key, "include"))
			ssh_settings_add(settings, key, value);
		else
			for (size_t i = 1; applies && include_dir && i < words.len; i++)
				TRY(include(settings, words.at[i], include_dir));
	}
	return NULL;
}

struct err *ssh_settings_read(struct ssh_settings *settings, const char *path,
			      const char *include_dir)
{
	SCOPED_BUF struct buf text = { 0 };
	if (++settings->files_read > FILES_MAX)
		return err_new(ERR_FAILED,
			       "the SSH configuration includes more than %d files; check whether "
			       "%s includes itself",
			       FILES_MAX, path);
	return io_read_file(path, &text, 16 * MIB)
		       ? ssh_settings_parse(settings, buf_text(&text), include_dir)
		       : NULL;
}
