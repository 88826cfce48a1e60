// A stored profile, with its digest made right, through both kinds of query.
#include "host/profile/query.h"
#include "sonde/digest.h"
#include "tests/support/fuzz.h"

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
	return 0;
}
