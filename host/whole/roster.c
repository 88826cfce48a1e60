#include "host/whole/roster.h"

#include "host/base/parallel.h"
#include "host/result/ranges.h"

#define PIECES_FEW 8

// Each costs a few round trips on a shared file system.
static void member_survey(void *context, size_t place)
{
	struct member *member = &((struct roster *)context)->at[place];
	SCOPED(result_close) struct result stream = { 0 };
	result_open_stream(&stream, member->folder, member->number);
	SCOPED(err_release) struct err *damage = origin_load(&member->origin, &stream);
	member->doubt = damage ? str_dup(damage->message) : NULL;
	member->stamp = stamp_take(&stream);
	struct stat status;
	SCOPED_FD int fd = io_open_regular(stream.profile_path, &status);
	if (fd >= 0 && read(fd, &member->profile_digest, sizeof(struct digest)) < 0)
		member->profile_digest = (struct digest){ 0 };
}

// Of two with one number, the one with more data comes first.
static int member_compare(const void *left, const void *right)
{
	const struct member *a = left;
	const struct member *b = right;
	int order = ORDER(a->number, b->number);
	order = order ? order : ORDER(b->stamp.words[STAMP_STREAM], a->stamp.words[STAMP_STREAM]);
	return order ? order : ORDER(a->folder, b->folder);
}

static void member_deinit(struct member *member)
{
	origin_deinit(&member->origin);
	free(member->doubt);
	free(member->problem);
	free(member->summary);
	free(member->host_name);
}

static void left_out_warn(struct roster *roster, struct u32_vec *numbers, const char *why)
{
	SCOPED_BUF struct buf list = { 0 };
	size_t count = ranges_put_numbers(&list, numbers, ROSTER_PIECES_MAX);
	if (count)
		VEC_PUSH(&roster->warnings,
			 str_format("data.%s%s%s %s left out: %s", count > 1 ? "[" : "",
				    buf_text(&list), count > 1 ? "]" : "", count > 1 ? "are" : "is",
				    why));
	VEC_FREE(numbers);
}

static void roster_sift(struct roster *roster, const char *job)
{
	SCOPED(map_deinit) struct map ranks = { 0 };
	struct u32_vec foreign = { 0 };
	struct u32_vec repeated = { 0 };
	size_t kept = 0;
	VEC_SORT(roster, member_compare);
	for (size_t i = 0; i < roster->len; i++) {
		struct member *member = &roster->at[i];
		uint32_t rank = member->origin.rank;
		if (member->origin.job && !str_eq(member->origin.job, job)) {
			VEC_PUSH(&foreign, member->number);
		} else if ((kept && roster->at[kept - 1].number == member->number) ||
			   (rank != RANK_NONE && map_claim(&ranks, rank, 0)->value++)) {
			VEC_PUSH(&repeated, member->number);
		} else {
			roster->are_ranks |= rank != RANK_NONE;
			roster->at[kept++] = *member;
			continue;
		}
		member_deinit(member);
	}
	roster->len = kept;
	// A rank that was killed as it began, or whose origin is damaged.
	for (size_t i = 0; i < kept && roster->are_ranks; i++) {
		struct member *member = &roster->at[i];
		if (!member->origin.job && !member->origin.host &&
		    member->origin.rank == RANK_NONE && !map_get(&ranks, member->number, 0))
			member->origin.rank = member->number;
	}
	left_out_warn(roster, &foreign, "another job made that data; move it to that job's result");
	left_out_warn(
		roster, &repeated,
		"that data is there twice, and counts once; remove the copy, or give fewer -r");
}

static void missing_find(struct roster *roster, const char *expected_text)
{
	struct u32_vec expected = { 0 };
	ranges_parse(expected_text, STREAMS_MAX, &expected);
	for (size_t i = 0, place = 0; i < expected.len; i++) {
		while (place < roster->len && roster->at[place].number < expected.at[i])
			place++;
		if (place == roster->len || roster->at[place].number != expected.at[i])
			VEC_PUSH(&roster->missing, expected.at[i]);
	}
	VEC_FREE(&expected);
}

static struct err *folders_open(struct roster *roster, const struct result *result)
{
	SCOPED(map_deinit) struct map seen = { 0 };
	for (size_t i = 0; i <= result->more_dirs.len; i++) {
		const char *dir = i ? result->more_dirs.at[i - 1] : result->dir;
		struct stat status;
		if (stat(dir, &status) == 0 &&
		    map_claim(&seen, status.st_dev, status.st_ino)->value++)
			continue;
		VEC_PUSH(&roster->folders, { 0 });
		TRY(result_open(&VEC_LAST(&roster->folders), dir));
	}
	return NULL;
}

struct err *roster_find(struct roster *roster, const struct result *result)
{
	TRY(folders_open(roster, result));
	for (size_t i = 0; i < roster->folders.len; i++) {
		struct u32_vec numbers = { 0 };
		result_streams(&roster->folders.at[i], &numbers);
		for (size_t j = 0; j < numbers.len; j++)
			VEC_PUSH(roster, { numbers.at[j], &roster->folders.at[i], ORIGIN_INIT });
		VEC_FREE(&numbers);
	}
	parallel_each(roster->len, member_survey, roster);
	roster_sift(roster, json_get_text(result->meta, "job"));
	missing_find(roster, json_get_text(result->meta, "streams"));
	return NULL;
}

void roster_deinit(struct roster *roster)
{
	for (size_t i = 0; i < roster->len; i++)
		member_deinit(&roster->at[i]);
	for (size_t i = 0; i < roster->folders.len; i++)
		result_close(&roster->folders.at[i]);
	VEC_FREE(roster);
	VEC_FREE(&roster->folders);
	VEC_FREE(&roster->missing);
	str_vec_deinit(&roster->warnings);
}

static void text_note(struct buf *all, const char *text)
{
	buf_put(all, text ? text : "", strlen(text ? text : "") + 1);
}

struct digest roster_digest(const struct roster *roster)
{
	SCOPED_BUF struct buf all = { 0 };
	for (size_t i = 0; i < roster->len; i++) {
		const struct member *member = &roster->at[i];
		const struct origin *origin = &member->origin;
		const uint64_t words[] = {
			member->number,		origin->rank,
			origin->role,		(uint64_t)origin->clock_offset_ns,
			origin->clock_error_ns, origin->clock_anchor_ns
		};
		buf_put(&all, &origin->clock_drift, sizeof(origin->clock_drift));
		buf_put(&all, words, sizeof(words));
		buf_put(&all, &member->stamp, sizeof(member->stamp));
		buf_put(&all, &member->profile_digest, sizeof(member->profile_digest));
		text_note(&all, origin->host);
		text_note(&all, origin->clock_method);
		text_note(&all, origin->failure);
		text_note(&all, member->doubt);
	}
	buf_put(&all, roster->missing.at, roster->missing.len * sizeof(*roster->missing.at));
	for (size_t i = 0; i < roster->warnings.len; i++)
		text_note(&all, roster->warnings.at[i]);
	return digest_of(all.at, all.len);
}

void roster_name(struct roster *roster)
{
	SCOPED(map_deinit) struct map hosts = { 0 };
	SCOPED(map_deinit) struct map unranked = { 0 };
	for (size_t i = 0; i < roster->len; i++) {
		struct member *member = &roster->at[i];
		XXH128_hash_t hash = XXH3_128bits(member->info.host, strlen(member->info.host));
		if (member->info.rank == RANK_NONE && *member->info.host)
			roster->share_hosts |=
				map_claim(&unranked, hash.high64, hash.low64)->value++;
		if (member->problem)
			continue;
		struct map_slot *slot = map_claim(&hosts, hash.high64, hash.low64);
		if (!slot->value)
			slot->value = ++roster->hosts;
		member->host = (uint32_t)slot->value - 1;
		roster->with_data++;
	}
}

const char *roster_noun(const struct roster *roster)
{
	return roster->are_ranks ? "rank" : roster->share_hosts ? "stream" : "host";
}

static bool goes_by_host(const struct roster *roster, const struct member *member)
{
	return member->info.rank == RANK_NONE && *member->info.host && !roster->share_hosts;
}

char *member_label(const struct roster *roster, const struct member *member)
{
	if (goes_by_host(roster, member))
		return str_dup(member->info.host);
	return member->info.rank == RANK_NONE ? str_format("stream %u", member->number)
					      : str_format("rank %u", member->info.rank);
}

static void numbers_put(struct buf *out, const char *noun, struct u32_vec *numbers, size_t most)
{
	if (numbers->len) {
		buf_format(out, "%s%s%s ", out->len ? " and " : "", noun,
			   numbers->len > 1 ? "s" : "");
		ranges_put_numbers(out, numbers, most);
	}
	VEC_FREE(numbers);
}

char *roster_text(const struct roster *roster, const struct u32_vec *places)
{
	struct buf out = { 0 };
	struct u32_vec ranks = { 0 };
	struct u32_vec streams = { 0 };
	size_t most = PIECES_FEW;
	VEC(const char *) named = { 0 }, under = { 0 };
	for (size_t i = 0; i < places->len; i++) {
		const struct member *member = &roster->at[places->at[i]];
		most = member->info.state == STREAM_COMPLETE ? most : ROSTER_PIECES_MAX;
		if (goes_by_host(roster, member))
			VEC_PUSH(&named, member->info.host);
		else if (member->info.rank != RANK_NONE)
			VEC_PUSH(&ranks, member->info.rank);
		else
			VEC_PUSH(&streams, member->number);
		if (!goes_by_host(roster, member) && *member->info.host)
			VEC_PUSH(&under, member->info.host);
	}
	bool all_known = under.len && under.len == ranks.len + streams.len;
	numbers_put(&out, "rank", &ranks, most);
	numbers_put(&out, "stream", &streams, most);
	if (all_known && roster->hosts > 1) {
		buf_put_text(&out, " on ");
		ranges_put_hosts(&out, under.at, under.len, PIECES_FEW);
	}
	buf_put_text(&out, out.len && named.len ? " and " : "");
	ranges_put_hosts(&out, named.at, named.len, most);
	VEC_FREE(&named);
	VEC_FREE(&under);
	return buf_take_text(&out);
}
