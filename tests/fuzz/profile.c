// A stored profile, with its digest made right, through both kinds of query and a merge.
#include "host/profile/merge.h"
#include "host/profile/query.h"
#include "sonde/digest.h"
#include "tests/support/fuzz.h"

// The merge of what is sound is sound.
static void merge_twice(const struct profile *part)
{
	SCOPED(builder_deinit) struct builder builder;
	SCOPED(merger_deinit) struct merger merger = { &builder };
	SCOPED(profile_deinit) struct profile merged;
	SCOPED_BUF struct buf packed = { 0 };
	builder_init(&builder);
	for (uint32_t stream = 0; stream < 2; stream++) {
		merger_add(&merger, part);
		builder_stream(&builder,
			       &(struct stream_info){ "host", stream, .start_us = stream });
	}
	merger_finish(&merger, (double[]){ 0, -1e-4 });
	builder_drain(&builder, part->summary, &packed);
	if (!profile_adopt(&merged, &packed))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_BUF struct buf stored = { 0 };
	SCOPED(profile_deinit) struct profile profile;
	SCOPED(query_deinit) struct query query = { 0 };
	struct digest digest = digest_of(data, size);
	struct nodes list = { 0 };
	struct nodes tree = { 0 };
	buf_put(&stored, digest.bytes, sizeof(digest.bytes));
	buf_put(&stored, data, size);
	if (!profile_adopt(&profile, &stored))
		return 0;
	err_destroy(query_add_groups(&query, "thread,source-line,function"));
	err_destroy(query_add_filter(&query, "module!=x"));
	query_list(&profile, &query, &list);
	query_tree(&profile, &query, &tree);
	nodes_deinit(&list);
	nodes_deinit(&tree);
	merge_twice(&profile);
	return 0;
}
