#include "host/cli/job.h"

#include "host/cli/meta.h"
#include "host/cli/rank.h"
#include "host/job/keeper.h"
#include "host/result/folder.h"
#include "host/result/ranges.h"
#include "proto/rendezvous.h"
#include "sonde/clock.h"

// For the ranks that come to the same error a little later, and for the launcher to pass it on.
#define ERROR_HOLD_MS 1000
#define RENDEZVOUS_TELLER "teller"

static bool membership_of(const struct arguments *arguments, struct membership *membership)
{
	const struct str_vec *targets = &arguments->values[OPT_TARGET_SYSTEM];
	bool is_here = !argument(arguments, OPT_WATCH) &&
		       (!targets->len || (targets->len == 1 && str_eq(targets->at[0], "local")));
	// A single task that attaches has only used the launcher to get to the node.
	return is_here && membership_find(membership) &&
	       (arguments->program.len || membership->rank.size != 1);
}

bool job_is_asked(const struct arguments *arguments)
{
	SCOPED(membership_deinit) struct membership membership = { 0 };
	return membership_of(arguments, &membership);
}

bool job_mutes_notes(const struct arguments *arguments)
{
	SCOPED(membership_deinit) struct membership membership = { 0 };
	return arguments->action == ACTION_COLLECT && membership_of(arguments, &membership) &&
	       membership.rank.number;
}

static void tell_once_here(struct terminal *terminal, const struct membership *membership,
			   const char *text)
{
	SCOPED_FREE char *key = str_format("%s %s", membership->launch, text);
	struct digest digest = digest_of(key, strlen(key));
	SCOPED_FD int fd = rendezvous_listen(RENDEZVOUS_TELLER, digest_text(&digest).text);
	if (fd >= 0 || errno != EADDRINUSE)
		terminal_error(terminal, text);
	if (membership->rank.size != 1)
		clock_sleep_ms(ERROR_HOLD_MS);
}

void job_error_tell(struct invocation *invocation, const struct err *err)
{
	SCOPED(membership_deinit) struct membership membership = { 0 };
	if (!membership_find(&membership)) {
		terminal_error(invocation->terminal, err->message);
		return;
	}
	tell_once_here(invocation->terminal, &membership, err->message);
	if (invocation->arguments->action == ACTION_COLLECT)
		membership_abort(&membership, invocation_status(invocation, err));
}

// A counter in the folder's name has room for a launch that collects again, or looks like the last.
static struct err *result_enter(struct collect *collect, struct membership *membership)
{
	SCOPED_JSON json_t *meta = meta_make(collect->invocation->arguments,
					     collect->analysis->name, collect->launch.argv);
	SCOPED_BUF struct buf chosen = { 0 };
	bool numbered;
	unsigned folders = pattern_next(collect->result_pattern, &numbered);
	if (ranges_put_numbers(&chosen, &membership->chosen, SIZE_MAX))
		json_object_set_new(meta, "streams", json_text(buf_text(&chosen)));
	for (unsigned round = 0;; round++) {
		SCOPED_FREE char *identity = membership_identity(membership, round);
		json_object_set_new(meta, "job", json_text(identity));
		struct err *err =
			result_join(&collect->result, collect->result_pattern,
				    collect->analysis->suffix, meta, membership->rank.number);
		if (!err || err->kind != ERR_UNSUPPORTED || !numbered || round > folders)
			return err;
		err_destroy(err);
	}
}

// A rank that went ahead when the chosen ones are refused would wait for them for ever.
static struct err *bystander_check(const struct collect *collect,
				   const struct membership *membership)
{
	bool numbered;
	SCOPED(result_close) struct result found = { 0 };
	SCOPED_FREE char *identity = membership_identity(membership, 0);
	SCOPED_FREE char *dir =
		pattern_expand(collect->result_pattern, collect->analysis->suffix, &numbered);
	SCOPED(err_release) struct err *absent = result_open(&found, dir);
	return numbered || absent || str_eq(json_get_text(found.meta, "job"), identity)
		       ? NULL
		       : result_occupied(dir);
}

static struct err *run_unprofiled(struct collect *collect, const struct ward *ward)
{
	if (!collect->launch.argv->len)
		return NULL;
	collect->invocation->status = EXIT_NOT_RUN;
	return ward_exec(ward);
}

static struct err *take_part(struct collect *collect, struct membership *membership,
			     const struct ward *ward)
{
	struct invocation *invocation = collect->invocation;
	bool has_program = collect->launch.argv->len;
	int keeper_fd = -1;
	struct err *err = result_enter(collect, membership);
	if (err && (err->kind == ERR_UNSUPPORTED || !has_program))
		return err;
	if (!err && has_program)
		err = keeper_split(ward, argument(invocation->arguments, OPT_RETURN_APP_EXITCODE),
				   &collect->launch.keeper_fd, &keeper_fd);
	if (!err)
		return rank_collect(collect, membership, keeper_fd);
	SCOPED_FREE char *warning =
		str_format("warning: the program runs without sonde: %s", err->message);
	tell_once_here(invocation->terminal, membership, warning);
	err_destroy(err);
	return run_unprofiled(collect, ward);
}

struct err *job_collect(struct invocation *invocation)
{
	const struct arguments *arguments = invocation->arguments;
	SCOPED(membership_deinit) struct membership membership = { 0 };
	SCOPED(collect_deinit) struct collect collect = { invocation, .is_rank = true };
	membership_of(arguments, &membership);
	TRY(collect_settings_read(&collect));
	TRY(membership_choose(&membership, argument(arguments, OPT_RANKS)));
	if (collect_only_looks(&collect))
		return membership.rank.number == membership_first(&membership)
			       ? collect_alone(&collect)
			       : NULL;
	if (collect.ticket.detached)
		return err_new(ERR_USAGE, "a rank cannot -detach, since its launcher would end it; "
					  "leave the option out, and submit the job as a batch");
	struct ward ward = { collect.launch.argv, collect.launch.environment,
			     collect.launch.working_dir, collect.launch.signals };
	if (membership_is_chosen(&membership))
		return take_part(&collect, &membership, &ward);
	TRY(bystander_check(&collect, &membership));
	return run_unprofiled(&collect, &ward);
}
