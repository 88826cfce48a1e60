#include "host/transport/target_list.h"

#include <ctype.h>

#include "host/transport/host_file.h"
#include "sonde/digest.h"

#define DIGITS "0123456789"
#define HOST_LAUNCH "mic-host-launch"
#define ITEM_MAX_BYTES 4096
#define NUMBER_MAX_DIGITS 9
#define RANGES_MAX 8
#define MENTIONS_MAX 1000000 // a machine file has a line for each process
#define SHOWN_BYTES 80

void target_list_deinit(struct target_list *list)
{
	str_vec_deinit(&list->texts);
	str_vec_deinit(&list->cards);
	str_vec_deinit(&list->notes);
	map_deinit(&list->seen);
}

bool target_is_command(const char *text)
{
	return str_starts(text, "exec:") || str_starts(text, "shell:");
}

// What follows "mic-host-launch:", or NULL.
static const char *card_of(const char *text)
{
	if (str_eq(text, HOST_LAUNCH))
		return "0";
	return str_starts(text, HOST_LAUNCH ":") ? text + strlen(HOST_LAUNCH ":") : NULL;
}

// Other brackets enclose an address, as in "[::1]:22".
static const char *range_find(const char *text)
{
	for (const char *at = text; (at = strchr(at, '[')); at++)
		if (at[1 + strspn(at + 1, DIGITS ",- ")] == ']')
			return at;
	return NULL;
}

static bool lacks_bracket(const char *text)
{
	const char *bracket = strrchr(text, '[');
	return bracket && !strchr(bracket, ']');
}

bool target_is_list(const char *value)
{
	return !target_is_command(value) &&
	       (*value == '@' || strchr(value, ',') || range_find(value) || lacks_bracket(value) ||
		card_of(value));
}

static bool is_new(struct target_list *list, const struct target *target, bool is_card)
{
	for (char *at = target->host; at && *at; at++)
		*at = (char)tolower((uint8_t)*at);
	SCOPED_FREE char *key = str_format("%d %d %u %s %s", is_card, target->kind, target->port,
					   target->user ? target->user : "", target_name(target));
	XXH128_hash_t hash = XXH3_128bits(key, strlen(key));
	return map_claim(&list->seen, hash.high64, hash.low64)->value++ == 0;
}

static struct err *one_keep(struct target_list *list, const char *text, bool is_card)
{
	SCOPED(target_deinit) struct target target;
	TRY(target_parse(&target, text));
	if (target.host && !target.host[strspn(target.host, DIGITS "-")])
		return err_new(ERR_USAGE,
			       "'%s' is a number, and no host; put numbers in brackets after a "
			       "name, as in node[1,2]",
			       target.host);
	if (is_new(list, &target, is_card))
		str_vec_add(is_card ? &list->cards : &list->texts, text);
	if (list->texts.len + list->cards.len > TARGETS_MAX || ++list->mentions > MENTIONS_MAX)
		return err_new(ERR_USAGE,
			       "more than %d targets are named; profile a part of them, or run "
			       "sonde under the cluster's launcher",
			       TARGETS_MAX);
	return NULL;
}

static struct err *one_add(struct target_list *list, const char *text)
{
	if (!card_of(text))
		return one_keep(list, text, false);
	SCOPED_FREE char *card = str_format("mic-native:%s", card_of(text));
	TRY(one_keep(list, card, true));
	return one_keep(list, "local", false);
}

struct span {
	unsigned long first, last;
	int width;
};

// Gives the number of digits, or 0.
static int number_take(const char **text, unsigned long *number)
{
	*text += strspn(*text, " ");
	size_t digits = strspn(*text, DIGITS);
	*number = strtoul(*text, NULL, 10);
	*text += digits + strspn(*text + digits, " ");
	return digits <= NUMBER_MAX_DIGITS ? (int)digits : 0;
}

// Takes "7" or "01-16", and stops at the comma or bracket after it.
static bool span_take(const char **text, struct span *span)
{
	span->width = number_take(text, &span->first);
	span->last = span->first;
	if (**text == '-') {
		++*text;
		if (!number_take(text, &span->last))
			return false;
	}
	return span->width && span->first <= span->last && (**text == ',' || **text == ']');
}

// `name` holds what the ranges before `rest` came to.
static struct err *ranges_expand(struct target_list *list, struct buf *name, const char *rest,
				 unsigned depth)
{
	const char *range = range_find(rest);
	buf_put(name, rest, range ? (size_t)(range - rest) : strlen(rest));
	if (!range)
		return one_add(list, buf_text(name));
	if (depth == RANGES_MAX)
		return err_new(ERR_USAGE,
			       "a name has more than %d ranges in brackets; list such hosts in a "
			       "file, and give it as @FILE",
			       RANGES_MAX);
	const char *end = strchr(range, ']');
	size_t head_bytes = name->len;
	for (const char *at = range; at++ < end;) {
		struct span span;
		if (!span_take(&at, &span))
			return err_new(ERR_USAGE,
				       "'%.*s' is no range of hosts; write rising numbers of up to "
				       "%d digits, as in node[01-16,20]",
				       (int)MIN(end + 1 - range, SHOWN_BYTES), range,
				       NUMBER_MAX_DIGITS);
		for (unsigned long number = span.first; number <= span.last; number++) {
			name->len = head_bytes;
			buf_format(name, "%0*lu", span.width, number);
			TRY(ranges_expand(list, name, end + 1, depth + 1));
		}
	}
	return NULL;
}

static struct err *item_add(struct target_list *list, const char *item)
{
	SCOPED_BUF struct buf name = { 0 };
	if (strlen(item) > ITEM_MAX_BYTES)
		return err_new(ERR_USAGE,
			       "'%.*s...' is longer than %d bytes; put commas between the hosts",
			       SHOWN_BYTES, item, ITEM_MAX_BYTES);
	if (target_is_command(item) || *item == '@')
		return err_new(ERR_USAGE,
			       "'%s' cannot be part of a list; give it a -target-system of its own",
			       item);
	if (lacks_bracket(item))
		return err_new(ERR_USAGE,
			       "'%s' lacks a ']'; write a range as in node[01-16,20], in quotes",
			       item);
	return ranges_expand(list, &name, item, 0);
}

struct err *target_list_expand(struct target_list *list, const char *value)
{
	if (target_is_command(value))
		return one_add(list, value);
	for (const char *at = value; *(at += strspn(at, TARGET_SEPARATORS));) {
		size_t len = target_word_bytes(at, TARGET_SEPARATORS);
		SCOPED_FREE char *item = str_from(at, len);
		TRY(item_add(list, item));
		at += len;
	}
	return NULL;
}

size_t target_word_bytes(const char *text, const char *separators)
{
	size_t len = 0;
	for (size_t depth = 0; text[len] && (depth || !strchr(separators, text[len])); len++)
		depth = depth + (text[len] == '[') - (depth && text[len] == ']');
	return len;
}

struct err *target_list_add(struct target_list *list, const char *value)
{
	size_t before = list->mentions;
	TRY(*value == '@' ? host_file_read(list, value + 1) : target_list_expand(list, value));
	if (list->mentions == before)
		return err_new(ERR_USAGE,
			       "'%s' names no target; write a,b or node[01-16], or @FILE with a "
			       "host on each line",
			       value);
	return NULL;
}
