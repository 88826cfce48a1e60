#include "host/transport/host_file.h"

#include <arpa/inet.h>
#include <iconv.h>

#include "sonde/io.h"

#define DIGITS "0123456789"
#define FILE_BYTES_MAX (16 * MIB)
#define BLANKS " \t\f\v\032"
#define SEPARATORS BLANKS ",;\"'"
#define SSH_PORT 22
#define COUNT_MAX 1024 // "host:N" with a greater N has a port

struct line {
	struct str_vec hosts;
	char *user, *port; // from its settings; may be NULL
	bool had_count;	   // as in "host:4"
};

static void line_deinit(struct line *line)
{
	str_vec_deinit(&line->hosts);
	free(line->user);
	free(line->port);
}

static bool is_number(const char *word)
{
	return *word && !word[strspn(word, DIGITS)];
}

static bool is_address(const char *word)
{
	struct in6_addr address;
	return inet_pton(AF_INET, word, &address) == 1 || inet_pton(AF_INET6, word, &address) == 1;
}

// MPICH writes "host:4" for four processes, and may add ":ifhn=NAME".
static void count_drop(struct line *line, char *word)
{
	char *colon = word + target_word_bytes(word, ":");
	if (!*colon || strchr(word, '@') || is_address(word) || str_starts(word, "mic-native:") ||
	    str_starts(word, "mic-host-launch:"))
		return;
	char *end = colon + 1 + strspn(colon + 1, DIGITS);
	unsigned long number = strtoul(colon + 1, NULL, 10);
	if (end == colon + 1 || (*end && *end != ':'))
		return;
	if (*end || (number != SSH_PORT && number <= COUNT_MAX)) {
		*colon = 0;
		line->had_count = true;
	}
}

// Open MPI's settings, of which two say how to log in.
static void setting_take(struct line *line, const char *word)
{
	const char *value = strchr(word, '=') + 1;
	if (str_starts(word, "port="))
		str_replace(&line->port, str_dup(value));
	else if (str_starts(word, "user=") || str_starts(word, "username="))
		str_replace(&line->user, str_dup(value));
}

// "slots = 4" is one word.
static void words_split(struct str_vec *words, const char *text)
{
	SCOPED_BUF struct buf word = { 0 };
	while (*(text += strspn(text, SEPARATORS))) {
		size_t len = target_word_bytes(text, SEPARATORS);
		buf_put(&word, text, len);
		text += len;
		if (text[-1] != '=' && text[strspn(text, BLANKS)] != '=')
			VEC_PUSH(words, buf_take_text(&word));
	}
	if (word.len)
		VEC_PUSH(words, buf_take_text(&word));
}

static void line_parse(struct line *line, const char *text)
{
	SCOPED(str_vec_deinit) struct str_vec words = { 0 };
	bool counted = false;
	words_split(&words, text);
	for (size_t i = 0; i < words.len; i++) {
		char *word = words.at[i];
		count_drop(line, word);
		if (i && strchr(word, '=')) {
			setting_take(line, word);
		} else if (i && is_number(word)) {
			counted = true;
		} else if (counted ? i + 1 < words.len && is_number(words.at[i + 1])
				   : !is_address(words.at[0]) || is_address(word) ||
					     strchr(text, ',')) {
			// LSF has "a 4 b 4", but Grid Engine "a 4 QUEUE", and /etc/hosts
			// "ADDRESS NAME".
			str_vec_add(&line->hosts, word);
		}
	}
}

// The heading of a group, as in Ansible's inventories.
static bool is_heading(const char *text)
{
	size_t len = strcspn(text, "]");
	return *text == '[' && text[len] && !text[len + 1 + strspn(text + len + 1, BLANKS)] &&
	       !strchr(DIGITS ":", text[1]) && strchr(text, ':') == strrchr(text, ':');
}

static struct err *line_add(struct target_list *list, char *text, bool *had_count)
{
	SCOPED(line_deinit) struct line line = { 0 };
	text += strspn(text, BLANKS);
	if (target_is_command(text))
		return target_list_expand(list, text);
	text[strcspn(text, "#")] = 0;
	if (is_heading(text) || str_starts(text, "; ") || str_starts(text, "//"))
		return NULL;
	line_parse(&line, text);
	*had_count |= line.had_count;
	for (size_t i = 0; i < line.hosts.len; i++) {
		const char *host = line.hosts.at[i];
		bool enclosed = line.port && strchr(host, ':') && is_address(host);
		SCOPED_FREE char *whole = str_format(
			"%s%s%s%s%s%s%s%s", line.user || line.port ? "ssh:" : "",
			line.user ? line.user : "", line.user ? "@" : "", enclosed ? "[" : "", host,
			enclosed ? "]" : "", line.port ? ":" : "", line.port ? line.port : "");
		TRY(target_list_expand(list, whole));
	}
	return NULL;
}

// NULL if it is no text. Windows writes UTF-16, with a byte order mark.
static char *text_decode(struct cursor bytes)
{
	bool wide = bytes.left >= 2 &&
		    (memcmp(bytes.at, "\xff\xfe", 2) == 0 || memcmp(bytes.at, "\xfe\xff", 2) == 0);
	if (!wide)
		return bytes.left && memchr(bytes.at, 0, bytes.left)
			       ? NULL
			       : str_from(bytes.at, bytes.left);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return NULL;
	size_t room = 2 * bytes.left;
	SCOPED_FREE char *text = mem_zalloc(room + 1, 1);
	char *in = (char *)bytes.at;
	char *out = text;
	bool whole = iconv(converter, &in, &bytes.left, &out, &room) != (size_t)-1;
	iconv_close(converter);
	return whole && strlen(text) == (size_t)(out - text) ? MEM_TAKE(text) : NULL;
}

// Byte order marks, and the spaces that come along from a web page.
static void invisibles_blank(char *text)
{
	static const char *const invisibles[] = { "\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b" };
	for (char *at = text; *at; at++)
		ARRAY_EACH(invisible, invisibles)
			if (*at == **invisible && str_starts(at, *invisible))
				memset(at, ' ', strlen(*invisible));
}

struct err *host_file_parse(struct target_list *list, const char *name, struct cursor bytes)
{
	SCOPED_FREE char *text = text_decode(bytes);
	bool had_count = false;
	if (!text)
		return err_new(ERR_USAGE,
			       "%s is no text file; save it as UTF-8, with a host on each line",
			       name);
	invisibles_blank(text);
	size_t number = 1;
	for (char *rest = text; *rest; number++) {
		size_t len = strcspn(rest, "\r\n");
		SCOPED_FREE char *line = str_from(rest, len);
		rest += len + (str_starts(rest + len, "\r\n") ? 2 : rest[len] != 0);
		struct err *err = line_add(list, line, &had_count);
		if (err) {
			str_replace(&err->message,
				    str_format("%s, line %zu: %s", name, number, err->message));
			return err;
		}
	}
	if (had_count)
		VEC_PUSH(&list->notes,
			 str_format("in %s, the N of HOST:N is taken for a count of processes; "
				    "for a port, write ssh:HOST:N",
				    name));
	return NULL;
}

struct err *host_file_read(struct target_list *list, const char *path)
{
	SCOPED_BUF struct buf bytes = { 0 };
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 || !io_read_all(fd, &bytes, FILE_BYTES_MAX + 1)) {
		struct err *err = err_os(errno, "read the host file '%s'", path);
		err->kind = ERR_USAGE;
		return err;
	}
	if (bytes.len > FILE_BYTES_MAX)
		return err_new(ERR_USAGE,
			       "%s is larger than 16 MiB; give a file with a host on each line",
			       path);
	return host_file_parse(list, path, cursor_over(bytes.at, bytes.len));
}
