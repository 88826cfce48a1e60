// A command line, with NUL between its words, and the values that its options take.
#include "host/cli/arguments.h"
#include "host/profile/query.h"
#include "host/transport/target.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(str_vec_deinit) struct str_vec words = { 0 };
	for (size_t at = 0; at < size; at += strlen(VEC_LAST(&words)) + 1)
		VEC_PUSH(&words, str_from(data + at, size - at));
	SCOPED(arguments_deinit) struct arguments arguments;
	err_destroy(arguments_parse(&arguments, words.len, str_vec_argv(&words)));
	VEC_EACH(word, &words) {
		SCOPED(target_deinit) struct target target;
		SCOPED(query_deinit) struct query query = { 0 };
		err_destroy(target_parse(&target, *word));
		err_destroy(query_add_groups(&query, *word));
		err_destroy(query_add_filter(&query, *word));
	}
	return 0;
}
