#include "target-agent/shim.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/command.h"
#include "target-agent/procfs.h"

// Three heartbeats.
#define DOUBT_NS (LINK_HEARTBEAT_MS * NS_PER_MS * 3)

struct shim {
	struct shim_setup setup;
	int agent_status;
	bool is_alone;	     // the agent is gone, so any link is to a controller
	bool has_controller; // at the far end of the link
	bool dismissed;	     // nobody will ask for anything more
	bool cancelled, output_ended;
	// Of the controller on this link.
	bool leaving, finished, told;
	uint32_t changes_told;
};

// `pkill -9 sonde` must not take the shim along.
static void rename_to(const char *name)
{
	strncpy(program_invocation_name, name, strlen(program_invocation_name));
	prctl(PR_SET_NAME, name);
}

static Pb__Status command_run(struct shim *shim, const Pb__Command *command)
{
	struct program *program = shim->setup.program;
	Pb__Status status = PB__STATUS__INIT;
	bool cancels = command->verb == PB__COMMAND__VERB__CANCEL;
	if (command->verb == PB__COMMAND__VERB__STOP || cancels)
		program_command(program, command);
	if (command_ends(command->verb))
		shim->finished = shim->told = false;
	shim->leaving |= command->verb == PB__COMMAND__VERB__LEAVE && program_is_awaited(program);
	shim->cancelled |= cancels;
	shim->dismissed |= cancels && !shim->has_controller;
	status.command = command->id;
	status.state = PB__STATUS__STATE__ENDED;
	if (program_is_awaited(program))
		PB_SET(&status, awaited_pid, (uint32_t)program->pid);
	return status;
}

static void resume(struct shim *shim, const Pb__Resume *request)
{
	Pb__Resumed resumed = PB__RESUMED__INIT;
	relay_resume(shim->setup.relay, request, &resumed);
	if (shim->is_alone)
		PB_SET(&resumed, agent_status, (uint32_t)shim->agent_status);
	LINK_SEND(&shim->setup.uplink->link, RESUMED, resumed, &resumed);
	shim->setup.uplink->door.controller = request->ticket->controller;
	shim->has_controller = true;
	shim->leaving = shim->finished = shim->told = false;
}

static void file_refuse(struct link *link, const Pb__FileRequest *request)
{
	Pb__FileReply reply = PB__FILE_REPLY__INIT;
	reply.request = request->request;
	PB_SET(&reply, problem, pb_text("the agent was killed before it had sent it"));
	LINK_SEND(link, FILE, file, &reply);
}

static void output_end(struct shim *shim)
{
	relay_finish(shim->setup.relay);
	shim->output_ended = true;
}

static bool message_take(void *context, const Pb__FromHost *message)
{
	struct shim *shim = context;
	struct relay *relay = shim->setup.relay;
	struct link *link = &shim->setup.uplink->link;
	Pb__Status status;
	switch (message->body_case) {
	case PB__FROM_HOST__BODY_INPUT:
		relay_input(relay, message->input);
		break;
	case PB__FROM_HOST__BODY_ACK:
		backlog_acknowledge(&relay->output, message->ack->output_bytes);
		break;
	case PB__FROM_HOST__BODY_CLOSE_OUTPUT:
		relay_close_output(relay, message->close_output);
		break;
	case PB__FROM_HOST__BODY_RESUME:
		resume(shim, message->resume);
		break;
	case PB__FROM_HOST__BODY_SHIM:
		if (message->shim == PB__SHIM_ORDER__SHIM_END_OUTPUT)
			output_end(shim);
		else
			shim->has_controller = false;
		break;
	case PB__FROM_HOST__BODY_FILE:
		file_refuse(link, message->file);
		break;
	case PB__FROM_HOST__BODY_COMMAND:
		status = command_run(shim, message->command);
		LINK_SEND(link, STATUS, status, &status);
		break;
	case PB__FROM_HOST__BODY_QUIT:
		shim->dismissed |= !shim->is_alone || !shim->leaving || shim->cancelled;
		break;
	default:
		break;
	}
	return !shim->dismissed;
}

static void call_take(struct shim *shim)
{
	struct call call;
	if (!door_answer(&shim->setup.uplink->door, &call))
		return;
	if (call.request->command) {
		Pb__Status status = command_run(shim, call.request->command);
		call_answer(&call, &status);
	} else {
		uplink_adopt(shim->setup.uplink, &call);
		resume(shim, call.request);
	}
	call_deinit(&call);
}

static void end_tell(struct shim *shim)
{
	struct program *program = shim->setup.program;
	Pb__End end = PB__END__INIT;
	if (shim->told && shim->changes_told == program->changes)
		return;
	end.reason = STOP(AGENT_SIGNAL);
	program_describe(program, &end);
	LINK_SEND(&shim->setup.uplink->link, END, end, &end);
	free(end.running_pids);
	shim->changes_told = program->changes;
	shim->told = true;
}

// True if more could go at once.
static bool produce(struct shim *shim)
{
	struct uplink *uplink = shim->setup.uplink;
	struct relay *relay = shim->setup.relay;
	bool all_sent = true;
	if (shim->has_controller && !shim->finished) {
		if (shim->is_alone)
			end_tell(shim);
		all_sent = relay_send(relay, LINK_BACKLOG_BYTES);
		shim->finished = shim->leaving || (shim->output_ended && relay_is_done(relay));
		if (shim->finished)
			LINK_SEND(&uplink->link, FINISHED, finished, true);
	}
	if (shim->is_alone)
		uplink_beat(uplink);
	link_flush(&uplink->link);
	return !all_sent && uplink->link.out.len < LINK_BACKLOG_BYTES;
}

// The agent's last words are heard first, since they may dismiss the shim.
static void agent_tend(struct shim *shim)
{
	struct uplink *uplink = shim->setup.uplink;
	if (shim->is_alone || uplink->linked ||
	    waitpid(shim->setup.agent, &shim->agent_status, WNOHANG) == 0)
		return;
	shim->is_alone = true;
	shim->dismissed = !shim->setup.program->pid;
}

static int program_tend(struct shim *shim, uint64_t silent_ns)
{
	struct program *program = shim->setup.program;
	int wait_ms = program_step(program);
	if (program_is_awaited(program))
		return wait_ms;
	if (!shim->output_ended)
		output_end(shim);
	if (!shim->has_controller || silent_ns > UPLINK_SILENCE_NS)
		shim->dismissed |= silent_ns >= shim->setup.patience_ns;
	return wait_ms;
}

static void serve(struct shim *shim)
{
	struct uplink *uplink = shim->setup.uplink;
	struct relay *relay = shim->setup.relay;
	while (!shim->dismissed) {
		uint64_t silent_ns = uplink_silence_ns(uplink);
		int wait_ms = shim->is_alone ? program_tend(shim, silent_ns) : LINK_HEARTBEAT_MS;
		relay->overflow = silent_ns > DOUBT_NS ? OVERFLOW_SPOOLS : OVERFLOW_WAITS;
		if (!shim->has_controller || silent_ns > UPLINK_SILENCE_NS)
			relay->overflow = OVERFLOW_DROPS;
		relay_step(relay);
		if (produce(shim))
			wait_ms = 0;
		struct pollfd fds[1 + RELAY_WATCHES + UPLINK_WATCHES] = {
			{ .fd = shim->setup.signals->fd, .events = POLLIN },
		};
		struct pollfd *uplink_fds = fds + 1 + RELAY_WATCHES;
		relay_watch(relay, fds + 1);
		uplink_watch(uplink, uplink_fds);
		poll(fds, ARRAY_LEN(fds) - (shim->is_alone ? 0 : DOOR_WATCHES),
		     MIN(wait_ms, LINK_HEARTBEAT_MS));
		if (signals_take(shim->setup.signals))
			shim->setup.patience_ns = 0;
		if (!uplink_receive(uplink, message_take, shim)) {
			uplink_drop(uplink);
			shim->has_controller = false;
		}
		if (shim->dismissed)
			break;
		agent_tend(shim);
		if (uplink_has_caller(uplink_fds))
			call_take(shim);
	}
}

static bool is_needed(struct shim *shim)
{
	const struct shim_setup *setup = &shim->setup;
	bool has_files = setup->uploads[0]->path || setup->uploads[1]->path;
	relay_step(setup->relay);
	if (!shim->is_alone && waitpid(setup->agent, NULL, WNOHANG) == 0)
		return true;
	shim->is_alone = true;
	program_step(setup->program);
	return relay_has_writers(setup->relay) || program_is_alive(setup->program) ||
	       (has_files && !program_reap(setup->program));
}

// Where nothing is left, the holder waits for the shim, and the session ends only once all is
// clean.
static void drain(struct shim *shim)
{
	const struct shim_setup *setup = &shim->setup;
	door_deinit(&setup->uplink->door);
	relay_discard(setup->relay);
	for (bool stays = false; is_needed(shim);) {
		if (!stays && (shim->is_alone || program_is_alive(setup->program))) {
			rename_to("sonde-drain");
			uplink_drop(setup->uplink);
			stays = true;
		}
		struct pollfd fds[1 + RELAY_WATCHES] = { { setup->signals->fd, POLLIN, 0 } };
		relay_watch(setup->relay, fds + 1);
		poll(fds, ARRAY_LEN(fds),
		     program_is_alive(setup->program) ? LINK_HEARTBEAT_MS : -1);
		signals_take(setup->signals);
	}
	ARRAY_EACH(upload, setup->uploads)
		upload_remove(*upload);
}

void shim_run(const struct shim_setup *setup)
{
	struct shim shim = { *setup, .has_controller = true };
	rename_to("program-shim");
	setsid();
	(void)!chdir("/");
	procfs_close_inherited();
	for (int fd = 0; fd < 3; fd++)
		dup2(setup->agent_fd, fd);
	close(setup->agent_fd);
	link_deinit(&setup->uplink->link);
	uplink_init(setup->uplink);
	serve(&shim);
	drain(&shim);
	_exit(0);
}
