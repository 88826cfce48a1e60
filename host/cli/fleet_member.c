#include "host/cli/fleet_member.h"

#include "host/cli/collect.h"
#include "host/fleet/labeller.h"
#include "host/result/origin.h"
#include "host/session/conversation.h"
#include "sonde/clock.h"

#define TELL_INTERVAL_NS (500 * NS_PER_MS)
#define ORIGIN_INTERVAL_NS (10 * NS_PER_S)
#define WAIT_MS 100

struct part {
	struct fellowship fellowship; // first, so that its callback can find the rest
	struct deputy *deputy;
	struct standing *standing;
	struct collect collect;
	struct connection connection;
	struct clock_gauge gauge;
	struct origin origin;
	struct labeller labeller;
	uint64_t told_ns, saved_ns;
};

static void part_deinit(struct part *part)
{
	labeller_finish(&part->labeller);
	origin_deinit(&part->origin);
	clock_gauge_deinit(&part->gauge);
	collect_deinit(&part->collect);
}

// A detached collection goes on unmeasured, for as long as is known.
static struct clock_fit clock_fit(const struct part *part)
{
	return clock_gauge_fit(
		&part->gauge, part->collect.ticket.detached ? part->collect.launch.duration_ns : 0);
}

static struct err *origin_store(struct part *part)
{
	struct clock_fit fit = clock_fit(part);
	part->origin.clock_offset_ns = fit.offset_ns;
	part->origin.clock_drift = fit.drift;
	part->origin.clock_anchor_ns = fit.anchor_ns;
	part->origin.clock_error_ns = fit.error_ns;
	str_replace(&part->origin.clock_method, str_dup("round trips"));
	part->saved_ns = clock_now_ns();
	return origin_save(&part->origin, &part->collect.result);
}

static void orders_take(struct part *part, struct session *session)
{
	struct dispatch order;
	while (dispatch_receive(part->fellowship.fd, &order) > 0) {
		if (order.kind == DISPATCH_STOP)
			conversation_request(session, &order.request);
		else if (order.kind == DISPATCH_HURRY)
			session->patience_ns = MIN(session->patience_ns, order.number);
	}
}

static void turn(struct fellowship *fellowship, struct session *session)
{
	struct part *part = (struct part *)fellowship;
	struct standing *standing = part->standing;
	const struct intake *intake = &session->intake;
	uint64_t now_ns = clock_now_ns();
	orders_take(part, session);
	if (fellowship->gauge && now_ns - part->saved_ns >= ORIGIN_INTERVAL_NS)
		err_destroy(origin_store(part)); // it is tried again at the end
	bool ended = intake_has_ended(intake) || (session->leaving && intake->stopped);
	struct run_state state = conversation_state(session);
	if (standing->begun == intake->begun && standing->ended == ended &&
	    standing->state.program_pid == state.program_pid &&
	    standing->state.is_waiting == state.is_waiting &&
	    standing->troubled == session->lifeline.troubled &&
	    now_ns - part->told_ns < TELL_INTERVAL_NS)
		return;
	if (fellowship->gauge && intake->begun && !standing->begun) {
		struct clock_fit fit = clock_fit(part);
		standing->began_ns = clock_fit_apply(&fit, intake->begun_ns);
	}
	standing->begun = intake->begun;
	standing->paused = intake->paused;
	standing->ended = ended;
	standing->state = state;
	standing->troubled = session->lifeline.troubled;
	standing->samples = intake->samples;
	standing->lost = intake->lost;
	standing->bytes = intake->bytes;
	part->told_ns = now_ns;
	deputy_tell(part->deputy, DISPATCH_STANDING, NULL);
}

// The questions also keep the agent from giving up, however long the others take.
static struct err *start_await(struct part *part, struct dispatch *go)
{
	struct member *member = part->deputy->member;
	part->connection.heard_ns = clock_now_ns();
	while (dispatch_receive(member->fd, go) <= 0) {
		TRY(clock_gauge_exchange(&part->gauge, &part->connection));
		if (member->state == MEMBER_BUSY && clock_gauge_is_settled(&part->gauge)) {
			SCOPED_FREE char *name =
				facts_text(part->connection.facts, "uname.nodename");
			part->standing->delay_ns = clock_fit(part).error_ns;
			member->state = MEMBER_READY;
			deputy_tell(part->deputy, DISPATCH_READY, name);
		}
		struct pollfd fds[3] = { { member->fd, POLLIN, 0 } };
		link_watch(&part->connection.link, fds + 1);
		poll(fds, ARRAY_LEN(fds), WAIT_MS);
	}
	return NULL;
}

static bool is_labelled(const struct deputy *deputy)
{
	return !deputy->member->watched && squad_labels_output(deputy->squad);
}

static struct err *run(struct part *part, const char *label, const Pb__Plan *plan)
{
	struct collect *collect = &part->collect;
	if (is_labelled(part->deputy))
		TRY(labeller_start(&part->labeller, label));
	part->fellowship =
		(struct fellowship){ turn, part->deputy->member->fd, part->deputy->squad->turns_fd,
				     plan ? &part->gauge : NULL };
	struct session_setup setup = collect_session_setup(collect, &part->connection, plan);
	setup.fellowship = &part->fellowship;
	struct session_outcome *outcome = &part->standing->outcome;
	struct err *err = session_run(&setup, outcome);
	labeller_finish(&part->labeller);
	for (int fd = STDERR_FILENO; fd >= STDOUT_FILENO; fd--) {
		if (part->labeller.outputs[fd - 1].error) {
			outcome->output_errno = part->labeller.outputs[fd - 1].error;
			outcome->output_fd = fd;
		}
	}
	if (!err && !outcome->started && !outcome->cancelled)
		return connection_nonsense(part->connection.name, "an end with no data");
	return err;
}

static struct err *collect_connected(struct part *part)
{
	SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
	SCOPED(result_close) struct result whole = { 0 };
	struct dispatch go;
	deputy_tell(part->deputy, DISPATCH_ALIVE, NULL);
	TRY(collect_prepare(&part->collect, &part->connection, &plan));
	TRY(start_await(part, &go));
	TRY(result_open(&whole, go.text));
	result_open_stream(&part->collect.result, &whole, part->deputy->member->stream);
	TRY(origin_load(&part->origin, &part->collect.result));
	TRY(origin_store(part));
	// A near target is told later than a far one.
	uint64_t due_ns = go.number - MIN(go.number, part->standing->delay_ns);
	uint64_t now_ns = clock_now_ns();
	if (due_ns > now_ns)
		clock_sleep_ms((unsigned)((due_ns - now_ns) / NS_PER_MS));
	part->gauge.asked_ns = 0; // the answer has waited
	struct err *err = run(part, part->origin.host ? part->origin.host : "", &plan);
	err_destroy(origin_store(part)); // the last one is nearly as good
	return err;
}

static struct err *connect_and(struct part *part, struct err *(*go_on)(struct part *part))
{
	if (is_labelled(part->deputy))
		TRY(labeller_open(&part->labeller, part->deputy->squad->turns_fd));
	struct err *err =
		connection_open(&part->connection, &part->collect.way, &part->deputy->console);
	if (!err)
		err = go_on(part);
	connection_close(&part->connection, FAREWELL_QUIT);
	return err;
}

static struct part part_make(struct deputy *deputy, struct invocation *invocation)
{
	return (struct part){ .deputy = deputy,
			      .standing = &deputy->member->standing,
			      .collect = { invocation },
			      .origin = ORIGIN_INIT };
}

struct err *member_collect(struct deputy *deputy, struct invocation *invocation)
{
	SCOPED(part_deinit) struct part part = part_make(deputy, invocation);
	deputy->muted = true;
	TRY(collect_settings_read(&part.collect));
	deputy->muted = false;
	// The labeller's pipes would end with this process, and the program may outlive it.
	part.collect.launch.is_relayed = is_labelled(deputy);
	return connect_and(&part, collect_connected);
}

struct err *member_look(struct invocation *invocation)
{
	return collect_over(invocation, NULL);
}

// The host's clock may be another by now, so the offset stays as it was measured.
static struct err *reconnect_connected(struct part *part)
{
	part->deputy->member->state = MEMBER_READY;
	deputy_tell(part->deputy, DISPATCH_READY, NULL);
	return run(part, part->deputy->member->label, NULL);
}

struct err *member_reconnect(struct deputy *deputy, struct invocation *invocation)
{
	SCOPED(part_deinit) struct part part = part_make(deputy, invocation);
	struct collect *collect = &part.collect;
	TRY(collect_common_read(collect));
	result_open_stream(&collect->result, deputy->squad->context, deputy->member->stream);
	TRY(collect_ticket_read(collect));
	return connect_and(&part, reconnect_connected);
}
