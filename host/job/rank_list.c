// Lists of ranks, as -ranks takes them.
#include "host/job/membership.h"
#include "sonde/buf.h"

static bool number_take(const char **text, uint32_t *number)
{
	size_t digits = strspn(*text, "0123456789");
	*number = (uint32_t)strtoul(*text, NULL, 10);
	*text += digits;
	return digits && digits <= 9;
}

static bool range_parse(const char *text, struct rank_range *range)
{
	if (!number_take(&text, &range->first))
		return false;
	range->last = range->first;
	if (*text == '-' && (text++, !number_take(&text, &range->last)))
		return false;
	return !*text && range->first <= range->last;
}

static int range_compare(const void *a, const void *b)
{
	return ORDER(((const struct rank_range *)a)->first, ((const struct rank_range *)b)->first);
}

static void ranges_merge(struct rank_list *list)
{
	size_t kept = 0;
	VEC_SORT(list, range_compare);
	for (size_t i = 0; i < list->len; i++) {
		if (kept && list->at[i].first <= list->at[kept - 1].last + 1)
			list->at[kept - 1].last = MAX(list->at[kept - 1].last, list->at[i].last);
		else
			list->at[kept++] = list->at[i];
	}
	list->len = kept;
}

struct err *rank_list_parse(struct rank_list *list, const char *text)
{
	SCOPED(str_vec_deinit) struct str_vec pieces = { 0 };
	str_vec_split(&pieces, text, ", \t\r\n");
	bool sound = pieces.len;
	for (size_t i = 0; i < pieces.len && sound; i++) {
		struct rank_range range;
		sound = range_parse(pieces.at[i], &range);
		if (sound)
			VEC_PUSH(list, range);
	}
	ranges_merge(list);
	return sound ? NULL
		     : err_new(ERR_USAGE, "-ranks cannot be '%.80s'; list the ranks, as in 0,8-15",
			       text);
}

bool rank_list_has(const struct rank_list *list, uint32_t rank)
{
	size_t before = VEC_COUNT_UP_TO(list, first, rank);
	return before && rank <= list->at[before - 1].last;
}

uint32_t rank_list_count(const struct rank_list *list)
{
	uint32_t count = 0;
	for (size_t i = 0; i < list->len; i++)
		count += list->at[i].last - list->at[i].first + 1;
	return count;
}

char *rank_list_text(const struct rank_list *list)
{
	struct buf text = { 0 };
	for (size_t i = 0; i < list->len; i++) {
		buf_format(&text, "%s%u", i ? "," : "", list->at[i].first);
		if (list->at[i].last > list->at[i].first)
			buf_format(&text, "-%u", list->at[i].last);
	}
	return buf_take_text(&text);
}
