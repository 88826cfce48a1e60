#include "host/cli/delegation.h"

#define DEFAULT_FAN_OUT 32

struct arguments member_arguments(const struct delegation *delegation, struct member *member)
{
	static const enum option of_the_subject[] = {
		OPT_UPLOAD,	    OPT_APP_WORKING_DIR, OPT_ENV,   OPT_TARGET_PID,
		OPT_TARGET_PROCESS, OPT_NO_FOLLOW_CHILD, OPT_RANKS, OPT_KILL_AFTER
	};
	static const enum option of_named_targets[] = { OPT_SUDO, OPT_AGENT, OPT_TARGET_INSTALL_DIR,
							OPT_TARGET_TMP_DIR };
	const struct squad *squad = &delegation->squad;
	struct arguments own = *delegation->invocation->arguments;
	const struct str_vec none = { 0 };
	own.values[OPT_WATCH] = none;
	if (!member->target)
		return own;
	own.values[OPT_TARGET_SYSTEM] = (struct str_vec){ &member->target, 1, 1 };
	ARRAY_EACH(option, of_named_targets)
		if (member->implied)
			own.values[*option] = none;
	if (member->watched) {
		own.program = none;
		ARRAY_EACH(option, of_the_subject)
			own.values[*option] = none;
		if (!argument(&own, OPT_DETACH)) // the lead stops it
			own.values[OPT_DURATION] = none;
	} else if (squad->runners < squad->members.len &&
		   (own.program.len || argument(&own, OPT_TARGET_PID) ||
		    argument(&own, OPT_TARGET_PROCESS))) {
		own.values[OPT_CPU_MASK] = none; // it is for those that are watched
	}
	return own;
}

static struct err *member_invoke(struct deputy *deputy)
{
	const struct delegation *delegation = (struct delegation *)deputy->squad;
	struct arguments arguments = member_arguments(delegation, deputy->member);
	struct invocation invocation = { &arguments, delegation->invocation->terminal,
					 &deputy->console,
					 .signals = delegation->invocation->signals };
	terminal_disown(invocation.terminal);
	struct err *err = delegation->work(deputy, &invocation);
	deputy->member->standing.status = invocation.status;
	return err;
}

static void error_show(struct console *console, const char *text)
{
	terminal_error((struct terminal *)console, text);
}

struct delegation delegation_make(struct invocation *invocation, member_work *work, void *context)
{
	return (struct delegation){
		{ &invocation->terminal->console, error_show, member_invoke, context },
		invocation,
		work,
	};
}

void delegation_close(struct delegation *delegation)
{
	squad_close(&delegation->squad);
}

struct err *delegation_to_targets(struct delegation *delegation)
{
	const struct str_vec *values = delegation->invocation->arguments->values;
	return squad_from_targets(&delegation->squad, &values[OPT_TARGET_SYSTEM],
				  &values[OPT_WATCH]);
}

struct err *delegation_to_streams(struct delegation *delegation, const struct result *result)
{
	if (argument(delegation->invocation->arguments, OPT_TARGET_SYSTEM))
		return err_new(ERR_USAGE,
			       "%s has several targets, and knows the way to each; leave out "
			       "-target-system, and use the result itself and no copy",
			       result->dir);
	return squad_from_streams(&delegation->squad, result);
}

struct err *delegation_open(struct delegation *delegation)
{
	size_t fan_out = DEFAULT_FAN_OUT;
	TRY(argument_count(delegation->invocation->arguments, OPT_FAN_OUT, &fan_out));
	return squad_open(&delegation->squad, fan_out);
}

enum exit_status squad_status(const struct squad *squad)
{
	size_t failed = 0;
	for (size_t i = 0; i < squad->members.len; i++)
		failed += squad->members.at[i].failure || squad->members.at[i].standing.status;
	return !failed ? EXIT_DONE : failed < squad->members.len ? EXIT_PARTIAL : EXIT_FAILED;
}
