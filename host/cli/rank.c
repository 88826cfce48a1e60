#include "host/cli/rank.h"

#include <ctype.h>

#include "host/finalize/finalize.h"
#include "host/job/node.h"
#include "host/job/node_clock.h"
#include "host/job/vigil.h"
#include "host/transport/command.h"
#include "sonde/clock.h"

#define WARNING "warning: "
// The job's first rank stores the binaries, then each node's first those that only its node has.
#define FETCH_STAGGER_NS NS_PER_S

// Messages that differ only in their numbers are one, and the first rank that has it tells it.
static void note(struct console *console, const char *text)
{
	const struct rank_run *run = (struct rank_run *)console;
	const struct invocation *invocation = run->collect->invocation;
	bool warns = str_starts(text, WARNING);
	SCOPED_BUF struct buf gist = { 0 };
	if (!warns && argument(invocation->arguments, OPT_QUIET))
		return;
	for (const char *at = text; *at; at++)
		buf_put(&gist, at, !isdigit((unsigned char)*at));
	struct digest digest = digest_of(buf_text(&gist), gist.len);
	SCOPED_FREE char *name = str_format("said-%s", digest_text(&digest).text);
	if (!muster_mark(&run->muster, name, "") && errno == EEXIST)
		return;
	SCOPED_FREE char *line = str_format("%srank %u: %s", warns ? WARNING : "", run->origin.rank,
					    text + (warns ? strlen(WARNING) : 0));
	terminal_error(invocation->terminal, line);
}

static void status(struct console *console, const char *text)
{
	(void)console;
	(void)text;
}

// Another launcher inside Slurm's allocation may forward the name of the node that it runs on.
static char *host_name(const struct rank *rank)
{
	char name[256] = "";
	const char *slurms = environment_first(environ, "SLURMD_NODENAME");
	gethostname(name, sizeof(name) - 1);
	return str_dup(slurms && str_eq(rank->launcher->name, "Slurm") ? slurms : name);
}

static struct err *connect_here(struct rank_run *run, struct connection *connection)
{
	struct connection_options way = run->collect->way;
	SCOPED_FREE char *own_dir = way.install_dir ? NULL : node_install_dir();
	if (own_dir) {
		way.install_dir = own_dir;
		SCOPED(err_release)
		struct err *err = connection_open(connection, &way, &run->console);
		if (!err)
			return NULL;
		connection_close(connection, FAREWELL_NONE);
	}
	return connection_open(connection, &run->collect->way, &run->console);
}

static struct err *collect_connected(struct rank_run *run, struct connection *connection,
				     bool is_first_here)
{
	struct collect *collect = run->collect;
	SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
	bool has_program = collect->launch.keeper_fd;
	if (collect->knobs.system_wide && !is_first_here)
		return err_new(ERR_FAILED,
			       "another rank samples this whole node; start one task on "
			       "each node, or name a program");
	if (has_program)
		node_share_memory(connection->facts, &run->membership->rank, node_own_cpus(),
				  &collect->knobs, &collect->receipt.notes);
	TRY(collect_prepare(collect, connection, &plan));
	if (!is_first_here)
		node_leave_counters(&plan);
	if (!has_program)
		TRY(collect_interrupts_catch(collect, false));
	struct session_setup setup = collect_session_setup(collect, connection, &plan);
	setup.console = &run->console;
	setup.no_cache = true;
	setup.no_return = true;
	if (run->origin.rank != membership_first(run->membership))
		setup.fetch_delay_ns = (is_first_here ? 1 : 2) * FETCH_STAGGER_NS;
	pid_t agent = connection->transport.pid;
	struct err *err = session_run(&setup, &collect->outcome);
	if (!has_program)
		interrupts_collection_over(&collect->interrupts);
	command_finish(agent, 1, true); // it would wait for a controller in vain
	return err;
}

static struct err *stream_collect(struct rank_run *run)
{
	struct collect *collect = run->collect;
	struct connection connection;
	bool is_first_here = node_clock_share(&run->muster, &run->origin);
	TRY(origin_save(&run->origin, &collect->result));
	struct err *err = connect_here(run, &connection);
	if (!err)
		err = collect_connected(run, &connection, is_first_here);
	connection_close(&connection, FAREWELL_QUIT);
	if (collect->outcome.cancelled && !err)
		return err_new(ERR_FAILED, "its collection was cancelled; collect again");
	return err;
}

// Gives whether the stream holds data. If not, it stays to say why.
static bool stream_settle(struct rank_run *run, const struct err *err)
{
	const struct collect *collect = run->collect;
	bool has_data = collect->outcome.started && !collect->outcome.cancelled;
	const char *reason = err ? err->message : "the agent sent no data; collect again";
	if (err || !has_data)
		console_note(&run->console, WARNING "%s: %s",
			     has_data ? "its data ends early" : "not profiled", reason);
	unlink(collect->result.ticket_path);
	if (has_data)
		return true;
	unlink(collect->result.stream_path);
	str_replace(&run->origin.failure, str_dup(reason));
	err_destroy(origin_save(&run->origin, &collect->result));
	return false;
}

// The keeper has the status also where the agent did not live to tell it.
static void status_record(struct collect *collect, int wait_status)
{
	if (collect->outcome.has_status || !collect->launch.keeper_fd)
		return;
	ending_from_status(&collect->receipt.ending, wait_status);
	err_destroy(receipt_save(&collect->receipt, &collect->result));
}

static void stream_finalize(void *context)
{
	struct rank_run *run = context;
	SCOPED(profile_deinit) struct profile profile = { 0 };
	SCOPED(err_release)
	struct err *err = finalize_result(&run->collect->result, &run->collect->search,
					  &run->console, &profile);
	if (err)
		console_note(&run->console, WARNING "%s", err->message);
}

static struct err *rank_work(struct rank_run *run, struct vigil *vigil)
{
	struct collect *collect = run->collect;
	SCOPED(err_release) struct err *err = stream_collect(run);
	bool has_data = stream_settle(run, err);
	struct tidings program = vigil_outwait(vigil);
	if (has_data)
		status_record(collect, program.status);
	if (has_data && !collect_defers(collect))
		node_work_modestly(&run->membership->rank, stream_finalize, run);
	return rank_finish(run, program.status || program.cut_short);
}

struct err *rank_collect(struct collect *collect, const struct membership *membership,
			 int keeper_fd)
{
	SCOPED_FREE char *dir = str_dup(collect->result.dir);
	struct rank_run run = { { note, status },
				collect,
				membership,
				.origin = { host_name(&membership->rank), membership->rank.number },
				.entered_ns = clock_now_ns() };
	struct vigil vigil = { &run.muster, &run.console, dir, keeper_fd };
	struct err *err = muster_enter(&run.muster, dir, (uint32_t)membership->chosen.len);
	SCOPED_FREE char *summary = muster_read_mark(&run.muster, MUSTER_SUMMARY);
	run.is_late = summary;
	if (!err)
		err = vigil_start(&vigil);
	if (!err) {
		err = rank_work(&run, &vigil);
		vigil_stop(&vigil);
	}
	muster_leave(&run.muster);
	muster_deinit(&run.muster);
	origin_deinit(&run.origin);
	// The keeper gives the program's status, and takes any other than 0 of ours for a crash.
	if (keeper_fd >= 0 && err)
		terminal_error(collect->invocation->terminal, err->message);
	if (keeper_fd >= 0) {
		err_release(&err);
		collect->invocation->status = EXIT_DONE;
	}
	return err;
}
