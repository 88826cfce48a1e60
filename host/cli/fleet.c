// `collect` and `command reconnect` on several targets: from the options to the summary.
#include "host/cli/fleet.h"

#include "host/base/text.h"
#include "host/cli/collect.h"
#include "host/cli/delegation.h"
#include "host/cli/fleet_member.h"
#include "host/cli/meta.h"
#include "host/fleet/lead.h"
#include "host/fleet/start.h"
#include "host/transport/target_list.h"

struct fleet {
	struct delegation delegation;
	struct arguments arguments; // those of its first member
	struct invocation invocation;
	struct collect collect;
};

bool fleet_is_asked(const struct arguments *arguments)
{
	const struct str_vec *targets = &arguments->values[OPT_TARGET_SYSTEM];
	return arguments->values[OPT_WATCH].len || targets->len > 1 ||
	       (targets->len && target_is_list(targets->at[0]));
}

static void fleet_deinit(struct fleet *fleet)
{
	delegation_close(&fleet->delegation);
	collect_deinit(&fleet->collect);
}

// The first program that failed, in the order of the targets, gives the exit code.
static struct err *conclude(struct fleet *fleet)
{
	struct invocation *invocation = fleet->delegation.invocation;
	const struct squad *squad = &fleet->delegation.squad;
	struct collect *collect = &fleet->collect;
	struct census all = census_take(squad, true, true);
	collect->invocation = invocation;
	if (all.cancelled)
		return collect_cancelled(collect);
	invocation->status = squad_status(squad) == EXIT_DONE ? EXIT_DONE : EXIT_PARTIAL;
	if (all.detached) {
		SCOPED_FREE char *where =
			str_format("%zu target%s", all.detached, all.detached == 1 ? "" : "s");
		collect_detached_tell(collect, where);
		return NULL;
	}
	int exit_code = 0;
	SCOPED(err_release) struct err *cut = NULL;
	for (size_t i = 0; i < squad->members.len; i++) {
		const struct session_outcome *outcome = &squad->members.at[i].standing.outcome;
		exit_code = exit_code ? exit_code : outcome->exit_code;
		cut = cut ? cut : outcome_output_failure(outcome);
		collect->outcome.mid_line |= outcome->mid_line && squad->runners == 1;
	}
	struct err *err = collect_conclude(collect);
	if (cut) {
		terminal_error(invocation->terminal, cut->message);
		invocation->status = EXIT_FAILED;
	}
	if (exit_code && argument(invocation->arguments, OPT_RETURN_APP_EXITCODE))
		invocation->status = exit_code;
	return err;
}

// All that the members would refuse alike is refused once, before anyone types a password.
static struct err *settings_read(struct fleet *fleet)
{
	fleet->invocation = *fleet->delegation.invocation;
	fleet->invocation.arguments = &fleet->arguments;
	fleet->collect.invocation = &fleet->invocation;
	fleet->arguments = member_arguments(&fleet->delegation, fleet->delegation.squad.members.at);
	return collect_settings_read(&fleet->collect);
}

static struct err *gather(struct delegation *delegation)
{
	const struct arguments *arguments = delegation->invocation->arguments;
	uint64_t given_ns = argument(arguments, OPT_START_TIMEOUT) ? INT64_MAX : 0; // "unlimited"
	TRY(argument_seconds(arguments, OPT_START_TIMEOUT, &given_ns));
	TRY(delegation_open(delegation));
	return start_gather(&delegation->squad, given_ns);
}

static struct err *result_begin(struct squad *squad, struct collect *collect)
{
	SCOPED_JSON json_t *meta = meta_make(collect->invocation->arguments,
					     collect->analysis->name, collect->launch.argv);
	TRY(ticket_issue(&collect->ticket));
	json_object_set_new(meta, "job", json_sprintf("fleet %s", collect->ticket.name));
	json_object_set_new(meta, "streams", json_sprintf("0-%zu", squad->members.len - 1));
	TRY(result_create(&collect->result, collect->result_pattern, collect->analysis->suffix,
			  meta));
	return start_claim_streams(squad, &collect->result);
}

static struct err *tend(struct fleet *fleet, bool starts)
{
	struct collect *collect = &fleet->collect;
	const struct launch *launch = &collect->launch;
	TRY(collect_interrupts_catch(collect,
				     starts && !squad_labels_output(&fleet->delegation.squad) &&
					     launch_shares_terminal(launch, &collect->ticket)));
	struct lead lead = { &fleet->delegation.squad, collect->result.dir,
			     &collect->interrupts.source, collect->ticket.detached,
			     argument(&fleet->arguments, OPT_RECONNECT_TIMEOUT) };
	SCOPED_BUF struct buf dir = { 0 };
	text_put_shell_word(&dir, collect->result.dir);
	if (starts && !launch->argv->len && !launch->duration_ns && !lead.detaches)
		squad_note(lead.squad, "sampling %s until Ctrl-C, or 'sonde command stop -r %s'",
			   launch_is_system_wide(launch) ? "the whole systems" : "the processes",
			   buf_text(&dir));
	if (starts)
		lead_start(&lead);
	lead_tend(&lead);
	interrupts_collection_over(&collect->interrupts);
	return NULL;
}

struct err *fleet_collect(struct invocation *invocation)
{
	SCOPED(fleet_deinit)
	struct fleet fleet = { delegation_make(invocation, member_collect, NULL) };
	struct squad *squad = &fleet.delegation.squad;
	struct collect *collect = &fleet.collect;
	squad->stay = true;
	TRY(delegation_to_targets(&fleet.delegation));
	TRY(settings_read(&fleet));
	if (collect->knobs.lists_knobs)
		return collect_alone(collect);
	if (collect_only_looks(collect))
		return delegation_each(&fleet.delegation, member_look);
	TRY(result_check_free(collect->result_pattern, collect->analysis->suffix));
	TRY(gather(&fleet.delegation));
	TRY(result_begin(squad, collect));
	TRY(tend(&fleet, true));
	struct census runners = census_take(squad, true, false);
	if (!runners.started && !runners.cancelled) {
		result_discard(&collect->result);
		return err_new(ERR_FAILED, "no target%s gave any data; see above",
			       squad->runners < squad->members.len ? " but those watched" : "");
	}
	start_record_absent(squad, &collect->result);
	return conclude(&fleet);
}

struct err *fleet_reconnect(struct invocation *invocation)
{
	SCOPED(fleet_deinit)
	struct fleet fleet = {
		.delegation = delegation_make(invocation, member_reconnect, &fleet.collect.result),
		.arguments = *invocation->arguments,
		.collect = { invocation },
	};
	struct collect *collect = &fleet.collect;
	fleet.delegation.squad.stay = true;
	TRY(collect_common_read(collect));
	TRY(result_open(&collect->result, argument(invocation->arguments, OPT_RESULT_DIR)));
	TRY(delegation_to_streams(&fleet.delegation, &collect->result));
	if (!fleet.delegation.squad.members.len)
		return collect_conclude_over(collect);
	TRY(delegation_open(&fleet.delegation));
	TRY(tend(&fleet, false));
	return conclude(&fleet);
}
