#include "host/result/ranges.h"

#define DIGITS "0123456789"
#define DIGITS_MAX 9

struct range {
	uint32_t first, last;
};

static bool number_take(const char **text, uint32_t *number)
{
	size_t digits = strspn(*text, DIGITS);
	*number = (uint32_t)strtoul(*text, NULL, 10);
	*text += digits;
	return digits && digits <= DIGITS_MAX;
}

// Also of ranges, by their first.
static int number_compare(const void *a, const void *b)
{
	return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool ranges_parse(const char *text, uint32_t limit, struct u32_vec *numbers)
{
	VEC(struct range) ranges = { 0 };
	bool sound;
	do {
		struct range range;
		sound = number_take(&text, &range.first);
		range.last = range.first;
		if (sound && *text == '-' && text++)
			sound = number_take(&text, &range.last) && range.last >= range.first;
		VEC_PUSH(&ranges, range);
	} while (sound && *text == ',' && text++);
	sound = sound && !*text;
	VEC_SORT(&ranges, number_compare);
	uint32_t next = 0;
	for (size_t i = 0; sound && i < ranges.len; i++)
		for (next = MAX(next, ranges.at[i].first);
		     next <= ranges.at[i].last && next < limit; next++)
			VEC_PUSH(numbers, next);
	VEC_FREE(&ranges);
	return sound;
}

static void rest_put(struct buf *out, size_t rest)
{
	if (rest)
		buf_format(out, " and %zu more", rest);
}

size_t ranges_put_numbers(struct buf *out, struct u32_vec *numbers, size_t most)
{
	size_t count = 0;
	VEC_SORT(numbers, number_compare);
	for (size_t i = 0; i < numbers->len; i++)
		if (!count || numbers->at[i] != numbers->at[count - 1])
			numbers->at[count++] = numbers->at[i];
	numbers->len = count;
	size_t first = 0;
	for (size_t pieces = 0; first < count && pieces < most; pieces++) {
		size_t last = first;
		while (last + 1 < count && numbers->at[last + 1] == numbers->at[last] + 1)
			last++;
		buf_format(out, "%s%u", pieces ? "," : "", numbers->at[first]);
		if (last > first)
			buf_format(out, "-%u", numbers->at[last]);
		first = last + 1;
	}
	rest_put(out, count - first);
	return count;
}

// A name around its last number.
struct host {
	const char *name, *tail;
	size_t head_len, digits;
	uint32_t number;
};

static struct host host_split(const char *name)
{
	size_t end = strlen(name);
	while (end && !strchr(DIGITS, name[end - 1]))
		end--;
	size_t start = end;
	while (start && strchr(DIGITS, name[start - 1]))
		start--;
	if (start == end || end - start > DIGITS_MAX)
		return (struct host){ name, "", strlen(name) };
	return (struct host){ name, name + end, start, end - start,
			      (uint32_t)strtoul(name + start, NULL, 10) };
}

static int family_compare(const struct host *a, const struct host *b)
{
	int order = strncmp(a->name, b->name, MIN(a->head_len, b->head_len));
	order = order ? order : ORDER(a->head_len, b->head_len);
	order = order ? order : ORDER(a->digits > 0, b->digits > 0);
	return order ? order : strcmp(a->tail, b->tail);
}

static int host_compare(const void *left, const void *right)
{
	const struct host *a = left;
	const struct host *b = right;
	int order = family_compare(a, b);
	order = order ? order : ORDER(a->digits, b->digits);
	return order ? order : ORDER(a->number, b->number);
}

// "9" goes on to "10" and "09" does too, but neither to "010".
static bool follows(const struct host *host, const struct host *before)
{
	bool is_padded = host->name[host->head_len] == '0';
	return host->number == before->number + 1 && (host->digits == before->digits || !is_padded);
}

// Gives how many of them it wrote.
static size_t family_put(struct buf *out, const struct host *hosts, size_t count, size_t *pieces)
{
	bool several = count > 1 && *pieces > 0;
	size_t first = 0;
	buf_put(out, hosts->name, hosts->head_len);
	buf_put_text(out, several ? "[" : "");
	for (; first < count && *pieces; --*pieces) {
		size_t last = first;
		while (last + 1 < count && follows(&hosts[last + 1], &hosts[last]))
			last++;
		buf_put_text(out, first ? "," : "");
		buf_put(out, hosts[first].name + hosts->head_len, hosts[first].digits);
		if (last > first) {
			buf_put_text(out, "-");
			buf_put(out, hosts[last].name + hosts->head_len, hosts[last].digits);
		}
		first = last + 1;
	}
	buf_format(out, "%s%s", several ? "]" : "", hosts->tail);
	return first;
}

size_t ranges_put_hosts(struct buf *out, const char *const *hosts, size_t count, size_t most)
{
	SCOPED_FREE struct host *split = mem_zalloc(count, sizeof(*split));
	size_t distinct = 0;
	for (size_t i = 0; i < count; i++)
		split[i] = host_split(hosts[i]);
	qsort(split, count, sizeof(*split), host_compare);
	for (size_t i = 0; i < count; i++)
		if (!distinct || host_compare(&split[i], &split[distinct - 1]))
			split[distinct++] = split[i];
	size_t first = 0;
	while (first < distinct && most) {
		size_t end = first + 1;
		while (end < distinct && !family_compare(&split[end], &split[first]))
			end++;
		buf_put_text(out, first ? "," : "");
		first += family_put(out, split + first, end - first, &most);
	}
	rest_put(out, distinct - first);
	return distinct;
}
