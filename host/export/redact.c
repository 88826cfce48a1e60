#include "host/export/redact.h"

#include <ctype.h>

#include "host/profile/matching.h"

#define WITHHELD "the reason is left out of this export; 'sonde report summary' gives it"
#define ALIAS "launcher"
#define PARTIAL "the result is partial: "
#define PARTIAL_BY_DATA PARTIAL "its raw data "

// The name of a host, with its user and port; or of a launcher that is one program and no more.
static bool is_one_name(const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (isascii(text[i]) && !isalnum(text[i]) && !strchr("._-:%+@\\/[]", text[i]))
			return false;
	return true;
}

bool redact_roster(struct roster *roster)
{
	SCOPED(map_deinit) struct map aliases = { 0 };
	bool has_changed = false;
	for (size_t i = 0; i < roster->len; i++) {
		struct origin *origin = &roster->at[i].origin;
		if (origin->failure)
			str_replace(&origin->failure, str_dup(WITHHELD));
		if (origin->host && !is_one_name(origin->host, strlen(origin->host))) {
			XXH128_hash_t hash = XXH3_128bits(origin->host, strlen(origin->host));
			struct map_slot *slot = map_claim(&aliases, hash.high64, hash.low64);
			slot->value = slot->value ? slot->value : aliases.len;
			str_replace(&origin->host, str_format(ALIAS " %zu", (size_t)slot->value));
		}
		has_changed |= origin->failure || aliases.len;
	}
	return has_changed;
}

static const char *host_of(const struct profile *profile, uint32_t stream)
{
	return profile_text(profile, profile->table->stream_host[stream]);
}

static char *hosts_renamed(const char *value, const struct profile *before,
			   const struct profile *after, uint32_t streams)
{
	struct buf list = { 0 };
	for (uint32_t stream = 0; stream < streams; stream++)
		if (stream_matches(before, GROUP_HOST, stream, value) ||
		    stream_matches(after, GROUP_HOST, stream, value))
			buf_format(&list, "%s%s", list.len ? "," : "", host_of(after, stream));
	// A mistyped command line is as secret as the right one.
	if (!list.len)
		buf_put_text(&list, is_one_name(value, strlen(value)) ? value : "no such host");
	return buf_take_text(&list);
}

// The label of a thread or a process ends with its host, in brackets.
static char *place_renamed(const char *value, const struct profile *before,
			   const struct profile *after, uint32_t streams)
{
	for (uint32_t stream = 0; stream < streams; stream++) {
		SCOPED_FREE char *place = str_format(" [%s]", host_of(before, stream));
		if (str_ends(value, place))
			return str_format("%.*s [%s]", (int)(strlen(value) - strlen(place)), value,
					  host_of(after, stream));
	}
	return str_dup(value);
}

void redact_filters(struct query *query, const struct profile *before, const struct profile *after)
{
	uint32_t streams = (uint32_t)MIN(before->table->n_stream_host, after->table->n_stream_host);
	bool is_renamed = false;
	for (uint32_t stream = 0; stream < streams; stream++)
		is_renamed |= !str_eq(host_of(before, stream), host_of(after, stream));
	for (size_t i = 0; is_renamed && i < query->filters.len; i++) {
		struct filter *filter = &query->filters.at[i];
		str_replace(&filter->value,
			    filter->column == GROUP_HOST
				    ? hosts_renamed(filter->value, before, after, streams)
				    : place_renamed(filter->value, before, after, streams));
	}
}

// Where a warning of an import names the target that it fetched binaries from.
struct mention {
	const char *before, *after;
};

static const struct mention mentions[] = {
	{ " of the files from ", ", so their names are wrong" },
	{ " on ", ": its build id is " },
	{ " no names, because ", " runs another kernel now" },
};

// These three give NULL for a warning that can stay.

static char *mention_cut(const char *text, const struct mention *mention)
{
	const char *name = strstr(text, mention->before);
	name = name ? name + strlen(mention->before) : NULL;
	const char *end = name ? strstr(name, mention->after) : NULL;
	if (!end || is_one_name(name, (size_t)(end - name)))
		return NULL;
	return str_format("%.*sthe target%s", (int)(name - text), text, end);
}

static char *reason_cut(const char *text, const char *opening)
{
	const char *at = strstr(text, opening);
	return at ? str_format("%.*s%s" WITHHELD, (int)(at - text), text, opening) : NULL;
}

static char *warning_cut(const char *text, const json_t *summary)
{
	// A rank's agent runs beside it, so no launcher has a say in why it failed.
	if (str_eq(json_get_text(json_object_get(summary, "members"), "kind"), "rank"))
		return NULL;
	if (!json_object_get(summary, "imported"))
		return strstr(text, PARTIAL) == strstr(text, PARTIAL_BY_DATA)
			       ? NULL
			       : reason_cut(text, PARTIAL);
	char *cut = reason_cut(text, "binaries could not be fetched: ");
	ARRAY_EACH(mention, mentions)
		cut = cut ? cut : mention_cut(text, mention);
	return cut;
}

static bool warnings_redact(json_t *summary)
{
	bool has_cut = false;
	size_t i;
	json_t *warning;
	json_array_foreach(json_object_get(summary, "warnings"), i, warning) {
		const char *text = json_string_value(warning);
		SCOPED_FREE char *cut = text ? warning_cut(text, summary) : NULL;
		if (cut)
			json_string_set(warning, cut);
		has_cut |= cut != NULL;
	}
	return has_cut;
}

// perf's own command line ends with the program's.
static bool import_redact(json_t *summary)
{
	json_t *imported = json_object_get(summary, "imported");
	if (!*json_get_text(imported, "command"))
		return false;
	json_object_set_new(imported, "command", json_string(""));
	json_object_set_new(summary, "stop_reason", json_string("imported from a recording"));
	return true;
}

void redact_summary(json_t *summary, bool roster_was_redacted)
{
	json_t *command = json_object_get(summary, "command");
	bool has_cut = roster_was_redacted || json_array_size(command) > 1;
	while (json_array_size(command) > 1)
		json_array_remove(command, json_array_size(command) - 1);
	has_cut |= import_redact(summary);
	has_cut |= warnings_redact(summary);
	if (has_cut)
		json_object_set_new(summary, "redacted", json_true());
}
