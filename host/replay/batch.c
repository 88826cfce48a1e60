#include "host/replay/batch.h"

void batch_destroy(struct batch *batch)
{
	VEC_FREE(&batch->threads);
	VEC_FREE(&batch->items);
	VEC_FREE(&batch->cuts);
	VEC_FREE(&batch->sites);
	buf_deinit(&batch->extras);
	free(batch);
}

static void sites_append(struct u32_vec *to, const struct u32_vec *from, size_t start, size_t end)
{
	if (start == end)
		return;
	VEC_RESERVE(to, to->len + end - start);
	memcpy(to->at + to->len, from->at + start, (end - start) * sizeof(*to->at));
	to->len += end - start;
}

void batch_put_path(struct batch *batch, struct batch_item *item, struct u32_vec *path,
		    struct u32_vec *last)
{
	struct u32_vec sites = *path;
	size_t kept = 0;
	while (kept < sites.len && kept < last->len && sites.at[kept] == last->at[kept])
		kept++;
	VEC_RESERVE(&batch->sites, 1); // so that its receiver never counts from NULL
	sites_append(&batch->sites, &sites, kept, sites.len);
	item->kept = (uint32_t)kept;
	item->fresh = (uint32_t)(sites.len - kept);
	*path = *last;
	*last = sites;
}

// Frame pointers may have given a truncated stack its nearest callers, between its first site and
// the gap before `to`. They are of the sample's own instant.
static bool contradicts_chain(const struct u32_vec *callers, const struct u32_vec *own, size_t to)
{
	for (size_t back = 1; back + 1 < to && own->at[to - 1 - back] != LOCATION_GAP; back++)
		if (back > callers->len ||
		    callers->at[callers->len - back] != own->at[to - 1 - back])
			return true;
	return false;
}

void batch_join_cuts(struct batch *batch, struct batch_thread *threads)
{
	struct u32_vec sites = batch->sites;
	struct u32_vec path = { 0 };
	size_t taken = 0;
	size_t cuts = 0;
	batch->sites = (struct u32_vec){ 0 };
	for (size_t i = 0; i < batch->items.len; i++) {
		struct batch_item *item = &batch->items.at[i];
		struct batch_thread *thread = &threads[item->thread];
		struct u32_vec *own = &thread->unjoined;
		own->len = item->kept;
		sites_append(own, &sites, taken, taken + item->fresh);
		taken += item->fresh;
		path.len = 0;
		size_t rest = 0;
		if (cuts < batch->cuts.len && batch->cuts.at[cuts].item == i) {
			const struct batch_cut *cut = &batch->cuts.at[cuts++];
			sites_append(&path, own, 0, cut->from);
			rest = cut->from;
			if (!deep_join_callers(thread->join, cut->cut, &path) ||
			    (item->end == STACK_TRUNCATED &&
			     contradicts_chain(&path, own, cut->to))) {
				path.len = cut->from;
			} else {
				VEC_PUSH(&path, LOCATION_GAP);
				item->end = STACK_JOINED;
				rest = cut->to;
			}
		}
		sites_append(&path, own, rest, own->len);
		batch_put_path(batch, item, &path, &thread->joined);
	}
	VEC_FREE(&sites);
	VEC_FREE(&path);
}
