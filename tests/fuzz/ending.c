// How a program ended, as a receipt stores it: what was read is stored and told the same again.
#include <assert.h>

#include "host/result/ending.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_JSON json_t *given = json_loadb((const char *)data, size, 0, NULL);
	SCOPED(ending_deinit) struct ending first = { 0 };
	SCOPED(ending_deinit) struct ending second = { 0 };
	ending_from_json(&first, given);
	SCOPED_JSON json_t *stored = ending_to_json(&first);
	ending_from_json(&second, stored);
	SCOPED_JSON json_t *again = ending_to_json(&second);
	assert(first.is_known ? json_equal(stored, again) : !stored && !again);

	SCOPED_FREE char *text = ending_text(&first);
	SCOPED_FREE char *retold = ending_text(&second);
	SCOPED_FREE char *pids = ending_pids_text(&first);
	assert(str_eq(text, retold) && str_starts(pids, "pid"));
	return 0;
}
