#include "host/result/ending.h"

#include <sys/wait.h>

#include "sonde/buf.h"
#include "sonde/limits.h"

#define PIDS_SHOWN 8

void ending_deinit(struct ending *ending)
{
	VEC_FREE(&ending->running_pids);
	*ending = (struct ending){ 0 };
}

void ending_from_record(struct ending *ending, const Pb__End *end)
{
	ending_deinit(ending);
	*ending = (struct ending){ .is_known = true,
				   .pending = end->pending,
				   .has_status = end->has_exit_code || end->has_exit_signal,
				   .exit_code = end->exit_code,
				   .exit_signal = end->exit_signal,
				   .knows_requests = end->has_asked_signal,
				   .asked_signal = end->asked_signal,
				   .asked_for = end->asked_for,
				   .asked_by_others = end->asked_by_others,
				   .kill_due = end->kill_due,
				   .killed = end->killed,
				   .running = end->left_running };
	for (size_t i = 0; i < MIN(end->n_running_pids, RUNNING_PIDS_MAX); i++)
		VEC_PUSH(&ending->running_pids, end->running_pids[i]);
}

void ending_from_status(struct ending *ending, int wait_status)
{
	VEC_FREE(&ending->running_pids);
	ending->is_known = ending->has_status = ending->knows_requests = true;
	ending->pending = false;
	ending->running = 0;
	ending->exit_code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;
	ending->exit_signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
}

json_t *ending_to_json(const struct ending *ending)
{
	if (!ending->is_known)
		return NULL;
	json_t *pids = json_array();
	VEC_EACH(pid, &ending->running_pids)
		json_array_append_new(pids, json_integer(*pid));
	return json_pack(
		"{s:b, s:b, s:I, s:I, s:I, s:I, s:b, s:b, s:I, s:o}", "pending", ending->pending,
		"has_status", ending->has_status, "exit_code", (json_int_t)ending->exit_code,
		"exit_signal", (json_int_t)ending->exit_signal, "asked_signal",
		(json_int_t)ending->asked_signal, "asked_for", (json_int_t)ending->asked_for,
		"asked_by_others", ending->asked_by_others, "killed", ending->killed, "running",
		(json_int_t)ending->running, "running_pids", pids);
}

void ending_from_json(struct ending *ending, const json_t *stored)
{
	const json_t *pids = json_object_get(stored, "running_pids");
	ending_deinit(ending);
	*ending = (struct ending){
		.is_known = json_is_object(stored),
		.pending = json_is_true(json_object_get(stored, "pending")),
		.has_status = json_is_true(json_object_get(stored, "has_status")),
		.exit_code = (uint32_t)json_get_count(stored, "exit_code"),
		.exit_signal = (uint32_t)json_get_count(stored, "exit_signal"),
		.knows_requests = true,
		.asked_signal = (uint32_t)json_get_count(stored, "asked_signal"),
		.asked_for = (Pb__StopReason)json_get_count(stored, "asked_for"),
		.asked_by_others = json_is_true(json_object_get(stored, "asked_by_others")),
		.killed = json_is_true(json_object_get(stored, "killed")),
		.running = (uint32_t)json_get_count(stored, "running"),
	};
	for (size_t i = 0; i < MIN(json_array_size(pids), RUNNING_PIDS_MAX); i++)
		VEC_PUSH(&ending->running_pids,
			 (uint32_t)json_integer_value(json_array_get(pids, i)));
}

char *signal_name(uint32_t number)
{
	const char *name = sigabbrev_np((int)number);
	return name ? str_format("SIG%s", name) : str_format("signal %u", number);
}

char *ending_outcome_text(const struct ending *ending)
{
	if (!ending->has_status && ending->running)
		return str_dup("the program was left running");
	if (!ending->has_status)
		return str_dup("how the program ended is not known");
	if (!ending->exit_signal)
		return str_format("the program exited with status %u", ending->exit_code);
	const char *name = sigabbrev_np((int)ending->exit_signal);
	if (!name)
		return str_format("the program was killed by signal %u", ending->exit_signal);
	return str_format("the program was killed by signal %u, SIG%s (%s)", ending->exit_signal,
			  name, sigdescr_np((int)ending->exit_signal));
}

static char *request_text(const struct ending *ending)
{
	SCOPED_FREE char *name = signal_name(ending->asked_signal);
	if (ending->asked_for == PB__STOP_REASON__STOP_INTERRUPTED)
		return str_format("Ctrl-C sent %s", name);
	if (ending->asked_by_others)
		return str_format("another process sent %s to the process group", name);
	return str_format("sonde sent %s %s", name,
			  ending->asked_for == PB__STOP_REASON__STOP_DURATION ? "for -duration"
									      : "on request");
}

char *ending_text(const struct ending *ending)
{
	SCOPED_FREE char *outcome = ending_outcome_text(ending);
	if (!ending->asked_signal)
		return str_format("%s%s", outcome,
				  ending->exit_signal && ending->knows_requests
					  ? ", not at sonde's request"
					  : "");
	SCOPED_FREE char *request = request_text(ending);
	return str_format("%s%s, and %s", request,
			  ending->killed ? ", sonde sent SIGKILL for -kill-after" : "", outcome);
}

char *ending_pids_text(const struct ending *ending)
{
	struct buf text = { 0 };
	size_t shown = MIN(ending->running_pids.len, PIDS_SHOWN);
	buf_put_text(&text, ending->running > 1 ? "pids" : "pid");
	for (size_t i = 0; i < shown; i++)
		buf_format(&text, "%s %u", i ? "," : "", ending->running_pids.at[i]);
	if (ending->running > shown)
		buf_format(&text, " and %zu more", ending->running - shown);
	return buf_take_text(&text);
}

const char *stop_reason_text(Pb__StopReason reason)
{
	switch (reason) {
	case PB__STOP_REASON__STOP_INTERRUPTED:
		return "interrupted by Ctrl-C";
	case PB__STOP_REASON__STOP_DURATION:
		return "the duration elapsed";
	case PB__STOP_REASON__STOP_AGENT_SIGNAL:
		return "a signal on the target stopped the agent";
	case PB__STOP_REASON__STOP_DATA_LIMIT:
		return "the data limit was reached";
	case PB__STOP_REASON__STOP_DETACHED:
		return "detached on request, leaving the process running";
	case PB__STOP_REASON__STOP_HOST_FAILED:
		return "stopped early, since the host could not store the data";
	case PB__STOP_REASON__STOP_CONTROLLER_LOST:
		return "stopped early, since no controller was heard from";
	case PB__STOP_REASON__STOP_HANGUP:
		return "stopped, since the terminal hung up";
	default:
		return "stopped on request";
	}
}
