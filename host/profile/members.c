#include "host/profile/members.h"

#include "host/profile/matching.h"

bool profile_has_ranks(const struct profile *profile)
{
	for (size_t stream = 0; stream < profile->table->n_stream_rank; stream++)
		if (profile->table->stream_rank[stream] != RANK_NONE)
			return true;
	return false;
}

bool query_passes_stream(const struct query *query, const struct profile *profile, uint32_t stream)
{
	struct tally tally = { 0 };
	for (size_t i = 0; i < query->filters.len; i++) {
		const struct filter *filter = &query->filters.at[i];
		if (grouping_is_of_stream(filter->column))
			tally_add(&tally, filter,
				  stream_matches(profile, filter->column, stream, filter->value));
	}
	return tally_passes(tally);
}

int stream_order(const struct profile *profile, enum grouping grouping, uint32_t a, uint32_t b)
{
	const Pb__Profile *in = profile->table;
	return grouping == GROUP_RANK ? ORDER(in->stream_rank[a], in->stream_rank[b])
				      : strverscmp(profile_text(profile, in->stream_host[a]),
						   profile_text(profile, in->stream_host[b]));
}

struct sorting {
	const struct profile *profile;
	enum grouping grouping;
};

static int stream_compare(const void *a, const void *b, void *context)
{
	const struct sorting *sorting = context;
	return stream_order(sorting->profile, sorting->grouping, *(const uint32_t *)a,
			    *(const uint32_t *)b);
}

void members_init(struct members *members, const struct profile *profile, const struct query *query)
{
	const Pb__Profile *in = profile->table;
	bool by_rank = profile_has_ranks(profile) &&
		       (query_groups_by(query, GROUP_RANK) || !query_groups_by(query, GROUP_HOST));
	SCOPED_FREE uint32_t *order = mem_zalloc(in->n_stream_rank, sizeof(*order));
	size_t count = 0;
	*members = (struct members){ by_rank ? GROUP_RANK : GROUP_HOST,
				     .of_stream = mem_zalloc(in->n_stream_rank, sizeof(uint32_t)) };
	for (uint32_t stream = 0; stream < in->n_stream_rank; stream++) {
		members->of_stream[stream] = MEMBER_NONE;
		if (stream_is_compared(profile, stream) &&
		    (!by_rank || in->stream_rank[stream] != RANK_NONE) &&
		    query_passes_stream(query, profile, stream))
			order[count++] = stream;
	}
	qsort_r(order, count, sizeof(*order), stream_compare,
		&(struct sorting){ profile, members->grouping });
	for (size_t i = 0; i < count; i++) {
		if (!i || stream_order(profile, members->grouping, order[i - 1], order[i]) != 0)
			VEC_PUSH(&members->streams, order[i]);
		members->of_stream[order[i]] = (uint32_t)members->streams.len - 1;
	}
}

void members_deinit(struct members *members)
{
	VEC_FREE(&members->streams);
	free(members->of_stream);
}

void members_put_list(const struct members *members, const struct profile *profile,
		      const uint32_t *chosen, size_t count, size_t most, struct buf *out)
{
	const uint32_t *ranks = profile->table->stream_rank;
	const uint32_t *streams = members->streams.at;
	size_t at = 0;
	for (size_t items = 0; at < count && items < most; items++) {
		size_t first = at++;
		while (members->grouping == GROUP_RANK && at < count &&
		       ranks[streams[chosen[at]]] == ranks[streams[chosen[at - 1]]] + 1)
			at++;
		buf_put_text(out, items ? "," : "");
		stream_label(profile, members->grouping, streams[chosen[first]], out);
		if (at > first + 1)
			buf_format(out, "-%u", ranks[streams[chosen[at - 1]]]);
	}
	if (at < count)
		buf_format(out, " and %zu more", count - at);
}
