#include "host/profile/matching.h"

#include <ctype.h>

#include "host/profile/name_notes.h"

#define DIGITS "0123456789"
#define NUMBER_DIGITS_MAX 18
// Each may be tried at every length of a number.
#define BRACKETS_MAX 4

struct span {
	uint64_t low, high;
	size_t width; // that numbers are padded to with zeros
};

// Reads "8" or "8-15", and the comma after it.
static bool span_read(const char **text, struct span *span)
{
	char *end;
	const char *at = *text + strspn(*text, " ");
	if (!isdigit((uint8_t)*at))
		return false;
	span->width = strspn(at, DIGITS);
	span->low = span->high = strtoull(at, &end, 10);
	if (*end == '-' && isdigit((uint8_t)end[1]))
		span->high = strtoull(end + 1, &end, 10);
	end += strspn(end, " ");
	*text = end + (*end == ',');
	return span->low <= span->high;
}

bool is_rank_list(const char *value)
{
	struct span span;
	if (str_eq(value, RANK_NONE_LABEL))
		return true;
	while (*value)
		if (!span_read(&value, &span))
			return false;
	return true;
}

// Whether the list, as it pads its numbers, has the one that the `len` digits spell.
static bool list_spells(const char *list, const char *digits, size_t len)
{
	uint64_t number = 0;
	for (size_t i = 0; i < len; i++)
		number = number * 10 + (uint64_t)(digits[i] - '0');
	for (struct span span; span_read(&list, &span);)
		if (number >= span.low && number <= span.high &&
		    (len == span.width || (len > span.width && *digits != '0')))
			return true;
	return false;
}

// The pattern ends at a comma outside brackets.
static bool host_fits(const char *host, const char *pattern, unsigned brackets)
{
	for (; *pattern && *pattern != ',' && *pattern != '['; pattern++)
		if (*host++ != *pattern)
			return false;
	if (*pattern != '[')
		return !*host;
	const char *close = strchr(pattern, ']');
	size_t digits = MIN(strspn(host, DIGITS), NUMBER_DIGITS_MAX);
	for (size_t len = 1; close && brackets < BRACKETS_MAX && len <= digits; len++)
		if (list_spells(pattern + 1, host, len) &&
		    host_fits(host + len, close + 1, brackets + 1))
			return true;
	return false;
}

static bool hosts_have(const char *list, const char *host)
{
	for (const char *at = list; *at;) {
		at += strspn(at, ", ");
		if (*at && host_fits(host, at, 0))
			return true;
		for (bool inside = false; *at && (inside || *at != ','); at++)
			inside = *at == '[' || (inside && *at != ']');
	}
	return str_eq(list, host);
}

bool stream_matches(const struct profile *profile, enum grouping grouping, uint32_t stream,
		    const char *value)
{
	uint32_t rank = profile->table->stream_rank[stream];
	const char *host = profile_text(profile, profile->table->stream_host[stream]);
	if (grouping == GROUP_HOST)
		return hosts_have(value, *host ? host : UNKNOWN_LABEL);
	if (rank == RANK_NONE)
		return str_eq(value, RANK_NONE_LABEL);
	for (struct span span; span_read(&value, &span);)
		if (rank >= span.low && rank <= span.high)
			return true;
	return false;
}

bool grouping_matches(const struct profile *profile, enum grouping grouping, struct subject subject,
		      const char *value)
{
	if (grouping_is_of_stream(grouping))
		return stream_matches(profile, grouping, subject_stream(profile, subject), value);
	struct group_names names = grouping_names(profile, grouping, subject);
	SCOPED_BUF struct buf label = { 0 };
	char *end;
	uint64_t number = strtoull(value, &end, str_starts(value, "0x") ? 16 : 10);
	if (str_eq(value, names.name) || str_eq(value, names.other))
		return *value != 0;
	if (grouping == GROUP_FUNCTION &&
	    (name_answers_to(names.name, value) || name_answers_to(names.other, value)))
		return true;
	if (end > value && !*end && number == names.number &&
	    (number || grouping == GROUP_CPU || (grouping == GROUP_QUEUE && subject.task)))
		return true;
	grouping_label(profile, grouping, subject, &label);
	if (str_eq(buf_text(&label), value))
		return true;
	label.len = 0;
	if (grouping == GROUP_PROCESS || grouping == GROUP_THREAD)
		grouping_label_alone(profile, grouping, subject, &label);
	return str_eq(buf_text(&label), value);
}
