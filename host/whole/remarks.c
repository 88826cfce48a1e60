#include "host/whole/remarks.h"

#include <ctype.h>

// Digits after a letter are part of a name, as in "lib2.so".
static void gist_put(struct buf *gist, const char *text, const char *host)
{
	size_t host_len = strlen(host);
	for (bool in_name = false; *text;) {
		if (!in_name && host_len && str_starts(text, host) &&
		    !isalnum((unsigned char)text[host_len])) {
			text += host_len;
		} else if (!in_name && isdigit((unsigned char)*text)) {
			text += strspn(text, "0123456789.,");
		} else {
			in_name = isalnum((unsigned char)*text) || *text == '_';
			buf_put(gist, text++, 1);
		}
	}
}

void remarks_add(struct remarks *remarks, const struct roster *roster, uint32_t place,
		 const char *topic, const char *text)
{
	SCOPED_BUF struct buf gist = { 0 };
	buf_format(&gist, "%s\n", topic);
	gist_put(&gist, text, roster->at[place].info.host);
	uint64_t hash = XXH3_64bits(gist.at, gist.len);
	// Two that are alike in one stream are about two things.
	for (uint64_t nth = 0;; nth++) {
		struct map_slot *slot = map_claim(&remarks->index, hash, nth);
		if (!slot->value)
			slot->value = 1 + VEC_PUSH(remarks, { str_dup(topic), str_dup(text) });
		struct remark *remark = &remarks->at[slot->value - 1];
		if (remark->places.len && VEC_LAST(&remark->places) == place)
			continue;
		remark->varies |= !str_eq(remark->text, text);
		VEC_PUSH(&remark->places, place);
		return;
	}
}

void remarks_add_all(struct remarks *remarks, const struct roster *roster, uint32_t place,
		     const json_t *texts)
{
	size_t i;
	json_t *text;
	json_array_foreach(texts, i, text)
		if (json_is_string(text))
			remarks_add(remarks, roster, place, "", json_string_value(text));
}

void remarks_deinit(struct remarks *remarks)
{
	for (size_t i = 0; i < remarks->len; i++) {
		free(remarks->at[i].topic);
		free(remarks->at[i].text);
		VEC_FREE(&remarks->at[i].places);
	}
	VEC_FREE(remarks);
	map_deinit(&remarks->index);
}

char *remark_text(const struct remark *remark, const struct roster *roster)
{
	const struct u32_vec *places = &remark->places;
	bool by_all = places->len == roster->with_data && places->len > 1 &&
		      !roster->at[places->at[0]].problem;
	if (by_all && !remark->varies)
		return str_dup(remark->text);
	struct u32_vec first = { places->at, remark->varies ? 1 : places->len };
	SCOPED_FREE char *who = roster_text(roster, &first);
	if (!remark->varies)
		return str_format("%s: %s", who, remark->text);
	SCOPED_FREE char *others =
		by_all ? str_format("every other %s", roster_noun(roster))
		       : roster_text(roster, &(struct u32_vec){ places->at + 1, places->len - 1 });
	return str_format("%s, and likewise %s: %s", who, others, remark->text);
}

void remarks_append(const struct remarks *remarks, const struct roster *roster, json_t *texts)
{
	for (size_t i = 0; i < remarks->len; i++) {
		SCOPED_FREE char *text = remark_text(&remarks->at[i], roster);
		json_array_append_new(texts, json_text(text));
	}
}
