// A launcher's title and variables, one a line, and a value of -ranks.
#include "host/job/membership.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FREE char *text = str_from(data, size);
	SCOPED(str_vec_deinit) struct str_vec lines = { 0 };
	SCOPED(membership_deinit) struct membership membership = { 0 };
	str_vec_split(&lines, text, "\n");
	char **environment = str_vec_argv(&lines);
	if (!rank_find(environment, environment[0], &membership.rank))
		return 0;
	if (membership.rank.size && membership.rank.number >= membership.rank.size)
		abort();
	SCOPED(err_release)
	struct err *err = membership_choose(&membership, environment_first(environment, "RANKS"));
	if (!err && membership.rank.size && membership_first(&membership) >= membership.rank.size)
		abort();
	return 0;
}
