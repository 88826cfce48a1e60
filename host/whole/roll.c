// The roll call of a summary: who is there, whose data is not, and how well their clocks agree.
#include "host/result/ranges.h"
#include "host/whole/whole.h"

static char *those_in(const struct roster *roster, enum stream_state state)
{
	struct u32_vec places = { 0 };
	for (uint32_t i = 0; i < roster->len; i++)
		if (roster->at[i].info.state == state)
			VEC_PUSH(&places, i);
	char *text = roster_text(roster, &places);
	VEC_FREE(&places);
	return text;
}

static char *missing_text(const struct roster *roster)
{
	struct u32_vec missing = roster->missing;
	struct buf text = { 0 };
	if (missing.len)
		buf_format(&text, "%s%s ", roster->are_ranks ? "rank" : "stream",
			   missing.len > 1 ? "s" : "");
	ranges_put_numbers(&text, &missing, ROSTER_PIECES_MAX);
	return buf_take_text(&text);
}

static void losses_warn(json_t *summary, const struct roster *roster, const char *missing)
{
	SCOPED(remarks_deinit) struct remarks losses = { 0 };
	for (uint32_t i = 0; i < roster->len; i++) {
		const struct member *member = &roster->at[i];
		const char *failure = member->problem ? member->problem : member->origin.failure;
		SCOPED_FREE char *text =
			failure ? str_format("%s%s", member->problem ? "no data: " : "", failure)
				: NULL;
		if (text)
			remarks_add(&losses, roster, i, "", text);
		if (member->doubt)
			remarks_add(&losses, roster, i, "", member->doubt);
	}
	remarks_append(&losses, roster, json_object_get(summary, "warnings"));
	if (*missing)
		sheet_warn(
			summary,
			"%s: not in this result; if that data is on other nodes' disks, give each "
			"folder with a -r of its own%s",
			missing,
			roster->are_ranks
				? ", and to profile only some ranks, name them with -ranks"
				: "");
	for (size_t i = 0; i < roster->warnings.len; i++)
		sheet_warn(summary, "%s", roster->warnings.at[i]);
}

// Two kernels never have the very same offset, so streams that all do are exact to each other.
static void clock_add(json_t *summary, const struct roster *roster)
{
	struct u32_vec adrift = { 0 };
	const struct member *worst = NULL;
	bool is_one_clock = true;
	for (uint32_t i = 0; i < roster->len; i++) {
		const struct member *member = &roster->at[i];
		if (!member->problem && !member->is_placed)
			VEC_PUSH(&adrift, i);
		if (member->is_placed && worst)
			is_one_clock &=
				member->origin.clock_offset_ns == worst->origin.clock_offset_ns;
		if (member->is_placed &&
		    (!worst || member->origin.clock_error_ns > worst->origin.clock_error_ns))
			worst = member;
	}
	if (worst)
		json_object_set_new(
			summary, "clock",
			json_pack("{s:f, s:o}", "error_s",
				  is_one_clock ? 0 : (double)worst->origin.clock_error_ns / 1e9,
				  "method",
				  json_text(is_one_clock ? "one kernel's clock"
							 : worst->origin.clock_method)));
	SCOPED_FREE char *who = roster_text(roster, &adrift);
	if (adrift.len && roster->with_data > 1)
		sheet_warn(
			summary,
			"%s: no usable clock offset, so shown as starting at 0 s; totals hold, but "
			"do not compare moments between %ss",
			who, roster_noun(roster));
	VEC_FREE(&adrift);
}

static void span_add(json_t *summary, const struct roster *roster)
{
	uint64_t end_us = 0;
	uint64_t program_start_us = UINT64_MAX;
	uint64_t program_end_us = 0;
	bool any_watched = false;
	for (size_t i = 0; i < roster->len; i++) {
		const struct stream_info *info = &roster->at[i].info;
		end_us = MAX(end_us, info->end_us);
		any_watched |= info->role == ROLE_WATCHED;
		if (info->role == ROLE_WATCHED || info->state == STREAM_ABSENT)
			continue;
		program_start_us = MIN(program_start_us, info->start_us);
		program_end_us = MAX(program_end_us, info->end_us);
	}
	json_object_set_new(summary, "elapsed_s", sheet_real((double)end_us / 1e6));
	if (any_watched && program_end_us)
		json_object_set_new(summary, "program_elapsed_s",
				    sheet_real((double)(program_end_us - program_start_us) / 1e6));
}

void whole_roll_add(json_t *summary, const struct roster *roster)
{
	SCOPED_FREE char *partial = those_in(roster, STREAM_PARTIAL);
	SCOPED_FREE char *absent = those_in(roster, STREAM_ABSENT);
	SCOPED_FREE char *missing = missing_text(roster);
	if (*partial || *absent || *missing)
		json_object_set_new(summary, "status", json_string("partial"));
	json_object_set_new(summary, "members",
			    json_pack("{s:s, s:o, s:o, s:o, s:o, s:o}", "kind", roster_noun(roster),
				      "expected", sheet_integer(roster->len + roster->missing.len),
				      "with_data", sheet_integer(roster->with_data), "partial",
				      json_text(partial), "absent", json_text(absent), "missing",
				      json_text(missing)));
	span_add(summary, roster);
	losses_warn(summary, roster, missing);
	clock_add(summary, roster);
}
