// The choice of a result's folder, by many processes at once.
#include <glob.h>
#include <sys/wait.h>

#include "host/result/result.h"
#include "tests/support/unit.h"

#define WRITERS 12

// Jobs of different analyses take numbers from one counter, and never meet in a folder.
static void jobs_of_two_analyses_stay_whole(void **state)
{
	(void)state;
	char top[] = "/tmp/sonde-join-XXXXXX";
	assert_non_null(mkdtemp(top));
	SCOPED_FREE char *pattern = str_format("%s/r@@@{at}", top);
	static const char *const suffixes[] = { "hs", "tr" };
	for (int round = 0; round < 20; round++) {
		int gate[2] = { -1, -1 };
		assert_int_equal(pipe(gate), 0);
		for (uint32_t i = 0; i < WRITERS; i++) {
			if (fork())
				continue;
			close(gate[1]);
			json_t *meta = json_pack("{s:s}", "job", suffixes[i % 2]);
			_exit(read(gate[0], &(char){ 0 }, 1) != 0 ||
			      result_join(&(struct result){ 0 }, pattern, suffixes[i % 2], meta,
					  i));
		}
		close(gate[0]);
		close(gate[1]);
		for (int status; wait(&status) > 0;)
			assert_int_equal(status, 0);
		SCOPED(globfree) glob_t found = { 0 };
		SCOPED_FREE char *all = str_format("%s/r*", top);
		assert_int_equal(glob(all, 0, NULL, &found), 0);
		assert_int_equal(found.gl_pathc, ARRAY_LEN(suffixes));
		for (size_t i = 0; i < found.gl_pathc; i++) {
			SCOPED(result_close) struct result whole = { 0 };
			assert_null(result_open(&whole, found.gl_pathv[i]));
			result_discard(&whole);
			rmdir(found.gl_pathv[i]);
		}
	}
	assert_int_equal(rmdir(top), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jobs_of_two_analyses_stay_whole),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
