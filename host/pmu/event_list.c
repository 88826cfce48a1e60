#include "host/pmu/event_list.h"

#include <linux/perf_event.h>

#include "host/pmu/event_names.h"

#define NAME_MAX_BYTES 200
#define PERIOD_MAX (UINT64_C(1) << 40)
#define CLOCK_PERIOD_MIN_NS 10000
#define HARDWARE_PERIOD_MIN 100
#define PRECISE_MAX 3U

struct wish {
	char *name;
	char *suffix; // the modifiers, which tell two uses of one event apart
	uint64_t period;
	unsigned precise;
	bool user, kernel;
};

VEC_DECLARE(wishes, struct wish);

static void wishes_deinit(struct wishes *wishes)
{
	for (size_t i = 0; i < wishes->len; i++) {
		free(wishes->at[i].suffix);
		free(wishes->at[i].name);
	}
	VEC_FREE(wishes);
}

static bool letters_take(struct wish *wish, const char *word)
{
	word = strcasecmp(word, "usr") == 0 ? "u" : strcasecmp(word, "os") == 0 ? "k" : word;
	if (!*word || word[strspn(word, "ukpP")])
		return false;
	for (; *word; word++) {
		wish->user |= *word == 'u';
		wish->kernel |= *word == 'k';
		wish->precise = *word == 'P' ? PRECISE_MAX
					     : MIN(wish->precise + (*word == 'p'), PRECISE_MAX);
	}
	return true;
}

static struct err *period_take(struct wish *wish, const char *text)
{
	wish->period = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
	if (!wish->period || wish->period > PERIOD_MAX)
		return err_new(
			ERR_USAGE,
			"a period cannot be '%s'; give the events between two samples, as in "
			"cycles:sa=2000003",
			text);
	return NULL;
}

// Other words after a colon stay: they may be a tracepoint's name, or libpfm4's modifiers.
static struct err *wish_add(struct wishes *wishes, const char *text)
{
	SCOPED_BUF struct buf suffix = { 0 };
	SCOPED_BUF struct buf name = { 0 };
	SCOPED(str_vec_deinit) struct str_vec words = { 0 };
	struct wish wish = { 0 };
	const char *slash = strrchr(text, '/');
	const char *tail = slash ? slash + 1 : text + strcspn(text, ":");
	buf_put(&name, text, (size_t)(tail - text));
	str_vec_split(&words, tail, ":");
	for (size_t i = 0; i < words.len; i++) {
		if (str_starts(words.at[i], "sa=")) {
			TRY(period_take(&wish, words.at[i] + 3));
			continue;
		}
		buf_format(letters_take(&wish, words.at[i]) ? &suffix : &name, ":%s", words.at[i]);
	}
	if (tail == text ||
	    (slash && (!str_ends(buf_text(&name), "/") || slash == strchr(text, '/'))))
		return err_new(
			ERR_USAGE,
			"'%s' is no event; write NAME, SYSTEM:TRACEPOINT or PMU/TERM,.../, and "
			"after it :sa=PERIOD, :u, :k or :p",
			text);
	wish.suffix = buf_take_text(&suffix);
	wish.name = buf_take_text(&name);
	VEC_PUSH(wishes, wish);
	return NULL;
}

// A comma between two slashes separates terms, not events.
static struct err *wishes_read(const char *list, struct wishes *wishes)
{
	if (strpbrk(list, "{}*"))
		return err_new(ERR_USAGE,
			       "event-config takes no wildcards, and no groups in braces; "
			       "name each event, and sonde groups them");
	while (*(list += strspn(list, ", "))) {
		size_t len = 0;
		for (bool inside = false; list[len] && (inside || !strchr(", ", list[len])); len++)
			inside ^= list[len] == '/';
		if (len > NAME_MAX_BYTES || wishes->len == EVENT_LIST_MAX)
			return err_new(
				ERR_USAGE,
				"event-config takes at most %d events of %d characters each; "
				"spread them over several runs",
				EVENT_LIST_MAX, NAME_MAX_BYTES);
		SCOPED_FREE char *text = str_from(list, len);
		TRY(wish_add(wishes, text));
		list += len;
	}
	return wishes->len
		       ? NULL
		       : err_new(ERR_USAGE, "event-config names no event; '-knob event-config=?' "
					    "lists those of the target");
}

struct err *event_list_check(const char *list)
{
	SCOPED(wishes_deinit) struct wishes wishes = { 0 };
	return wishes_read(list, &wishes);
}

bool event_list_has_tracepoints(const char *list)
{
	SCOPED(wishes_deinit) struct wishes wishes = { 0 };
	err_destroy(wishes_read(list, &wishes));
	for (size_t i = 0; i < wishes.len; i++)
		if (event_name_is_tracepoint(wishes.at[i].name))
			return true;
	return false;
}

uint64_t period_stretch(uint64_t period, double stretch)
{
	if (!period || stretch == 1)
		return period;
	return (uint64_t)((double)period * stretch) | 1;
}

static struct err *wish_apply(const struct wish *wish, double stretch, struct event *event)
{
	bool is_clock =
		event->type == PERF_TYPE_SOFTWARE && event->config <= PERF_COUNT_SW_TASK_CLOCK;
	uint64_t least = is_clock ? CLOCK_PERIOD_MIN_NS : event->pmu ? HARDWARE_PERIOD_MIN : 1;
	if (wish->period && !event->period)
		return err_new(
			ERR_USAGE,
			"%s can be counted, but takes no samples; leave out its :sa=", wish->name);
	uint64_t given = wish->period			 ? wish->period
			 : strstr(wish->name, "period=") ? event->period
							 : 0;
	if (given && given < least)
		return err_new(
			ERR_USAGE,
			"samples of %s so close together would leave no time for the program; "
			"give :sa=%u or more",
			wish->name, (unsigned)least);
	if (wish->user && !wish->kernel && event->type == PERF_TYPE_SOFTWARE &&
	    event_happens_in_kernel(event))
		return err_new(
			ERR_USAGE,
			"%s happens only in the kernel, and would count nothing; leave out its :u",
			wish->name);
	event->period = given ? given : period_stretch(event->period, stretch);
	event->precise = MAX(event->precise, wish->precise);
	event->exclude_user = wish->kernel && !wish->user;
	event->exclude_kernel = wish->user && !wish->kernel;
	return NULL;
}

struct err *event_list_read(const struct machine *machine, const char *list, double stretch,
			    struct events *events)
{
	SCOPED(wishes_deinit) struct wishes wishes = { 0 };
	TRY(wishes_read(list, &wishes));
	for (size_t i = 0; i < wishes.len; i++) {
		const struct wish *wish = &wishes.at[i];
		SCOPED(events_deinit) struct events found = { 0 };
		TRY(event_name_find(machine, wish->name, &found));
		for (size_t j = 0; j < found.len; j++) {
			struct event event = found.at[j];
			SCOPED_FREE char *title = str_format("%s%s", event.name, wish->suffix);
			TRY(wish_apply(wish, stretch, &event));
			TRY(event_restrict(machine, wish->name, &event));
			events_add(events, machine, title, event);
		}
	}
	return NULL;
}
