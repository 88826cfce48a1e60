// Runs a rank's program without the agent.
#include "host/job/keeper.h"

struct err *ward_exec(const struct ward *ward)
{
	struct str_vec words = { 0 }; // borrowed
	for (size_t i = 0; i < ward->environment->len; i++)
		putenv(ward->environment->at[i]);
	if (ward->working_dir && chdir(ward->working_dir) != 0)
		return err_new(ERR_FAILED, "cannot enter %s: %s; check -app-working-dir",
			       ward->working_dir, strerror(errno));
	for (size_t i = 0; i < ward->argv->len; i++)
		VEC_PUSH(&words, ward->argv->at[i]);
	signals_ignore_only(ward->signals.ignored);
	signals_block_only(ward->signals.blocked);
	execvp(ward->argv->at[0], str_vec_argv(&words));
	struct err *err = err_os(errno, "run %s", ward->argv->at[0]);
	VEC_FREE(&words);
	return err;
}
