#include "target-agent/requests.h"

#include "proto/command.h"
#include "target-agent/cleanup.h"
#include "target-agent/procfs.h"

#define VERB(name) PB__COMMAND__VERB__##name

// The program gets the controller's own descriptors where it shares its terminal, and else pipes.
static struct err *stdio_open(struct server *server, const Pb__Start *request, int stdio[3])
{
	struct relay *relay = &server->shim.relay;
	bool shares = request->program->has_process_group && request->n_stdio == 3;
	for (size_t i = 0; i < MIN(request->n_stdio, 3); i++) {
		fcntl(request->stdio[i], F_SETFD, FD_CLOEXEC);
		if (shares)
			stdio[i] = request->stdio[i];
		else
			close(request->stdio[i]);
	}
	relay->input_ended = request->detached;
	relay->output.spool_dir = server->collection.spool_dir;
	return shares ? NULL : relay_open(relay, stdio);
}

// A rank's keeper does what the shim would.
static struct err *launch(struct server *server, const Pb__Start *request, bool is_rank)
{
	struct collection *collection = &server->collection;
	struct shim_setup setup = { .uplink = &server->uplink,
				    .program = collection->program,
				    .signals = &server->signals,
				    .uploads = { &collection->upload, &collection->library },
				    .patience_ns = request->reconnect_timeout_ns };
	int stdio[3] = { -1, -1, -1 };
	struct err *err = stdio_open(server, request, stdio);
	if (!err && !is_rank)
		err = shim_client_start(&server->shim, setup, stdio);
	if (!err)
		err = collection_launch(collection, request, stdio, server->signals.inherited);
	ARRAY_EACH(fd, stdio)
		fd_release(fd);
	return err;
}

static struct err *start_try(struct server *server, const Pb__Start *request)
{
	struct door *door = &server->uplink.door;
	bool is_rank = request->program && request->program->keeper_fd;
	server->is_local = request->n_stdio;
	if (!is_rank)
		TRY(door_fork_holder(door, server->is_local));
	TRY(door_open(door, request->ticket));
	if (request->library)
		upload_append(&server->collection.library, server->home, request->library);
	collection_prepare(&server->collection, request);
	if (request->program)
		TRY(launch(server, request, is_rank));
	// Only now, so that the program can stay in the controller's session.
	if (!is_rank)
		setsid();
	procfs_close_inherited();
	TRY(collection_start(&server->collection, request, &server->survey));
	server->timeout_ns = request->reconnect_timeout_ns;
	server->linger_ns = request->linger_ns;
	server->detached = request->detached;
	server->awaits_first = request->awaits_first;
	return NULL;
}

static void start(struct server *server, const Pb__Start *request)
{
	if (server->start_tried)
		return;
	server->start_tried = server->file_service.is_collecting = true;
	SCOPED(err_release) struct err *err = start_try(server, request);
	if (err) {
		fd_release(&server->uplink.door.listen_fd);
		LINK_SEND(&server->uplink.link, FAILURE, failure, pb_text(err->message));
	}
}

static Pb__Status command_run(struct server *server, const Pb__Command *command)
{
	Pb__Status status;
	collection_command(&server->collection, command, &status);
	server->cancelled |= command->verb == VERB(CANCEL);
	return status;
}

static void command_answer(struct server *server, const Pb__Command *command)
{
	Pb__Status status = command_run(server, command);
	LINK_SEND(&server->uplink.link, STATUS, status, &status);
	if (command_ends(command->verb))
		server->finished = false;
	if (command->verb == VERB(LEAVE) && server->collection.state == COLLECTION_WAITING) {
		server->leaving = true;
		shim_client_order(&server->shim, PB__SHIM_ORDER__SHIM_LINK_LOST);
	}
}

// It goes at once: the host's bound on the offset is half the round trip.
static void clock_tell(struct link *link, uint64_t question)
{
	Pb__ClockReading reading = PB__CLOCK_READING__INIT;
	reading.question = question;
	reading.time_ns = clock_now_ns();
	LINK_SEND(link, CLOCK, clock, &reading);
	link_flush(link);
}

// A controller that has left the program running has not seen the end of the stream.
static bool is_wanted_again(struct server *server)
{
	struct collection *collection = &server->collection;
	return server->leaving && !server->cancelled &&
	       (collection->state != COLLECTION_ENDED || !outbox_is_stored(&collection->outbox));
}

static bool message_take(void *context, const Pb__FromHost *message)
{
	struct server *server = context;
	struct collection *collection = &server->collection;
	struct link *link = &server->uplink.link;
	Pb__Cleaned cleaned = PB__CLEANED__INIT;
	switch (message->body_case) {
	case PB__FROM_HOST__BODY_START:
		start(server, message->start);
		break;
	case PB__FROM_HOST__BODY_RESUME:
		if (!server->spoken_to)
			door_call(message->resume, link);
		link_flush_whole(link);
		server->quit = true;
		break;
	case PB__FROM_HOST__BODY_UPLOAD:
		upload_append(&collection->upload, server->home, message->upload);
		break;
	case PB__FROM_HOST__BODY_ACK:
		outbox_acknowledge(&collection->outbox, message->ack->stream_bytes);
		server->pace.arrived = MAX(server->pace.arrived, message->ack->link_bytes);
		shim_client_pass(&server->shim, message);
		break;
	case PB__FROM_HOST__BODY_INPUT:
	case PB__FROM_HOST__BODY_CLOSE_OUTPUT:
		shim_client_pass(&server->shim, message);
		break;
	case PB__FROM_HOST__BODY_FILE:
		file_service_request(&server->file_service, message->file);
		break;
	case PB__FROM_HOST__BODY_COMMAND:
		command_answer(server, message->command);
		break;
	case PB__FROM_HOST__BODY_CLEAN:
		cleanup_run(server->home, message->clean, &cleaned);
		LINK_SEND(link, CLEANED, cleaned, &cleaned);
		break;
	case PB__FROM_HOST__BODY_CLOCK:
		clock_tell(link, message->clock);
		break;
	case PB__FROM_HOST__BODY_QUIT:
		server->quit = !is_wanted_again(server);
		break;
	default:
		break;
	}
	server->spoken_to = true;
	return !server->quit;
}

static void controller_forget(struct server *server)
{
	server->pace = (struct pace){ 0 };
	server->leaving = server->finished = false;
	file_service_reset(&server->file_service);
}

void requests_receive(struct server *server)
{
	struct link *link = &server->uplink.link;
	if (uplink_receive(&server->uplink, message_take, server))
		return;
	if (!server->spoken_to && link->closed) {
		Pb__FromAgent message = PB__FROM_AGENT__INIT;
		message.body_case = PB__FROM_AGENT__BODY_FAILURE;
		message.failure = pb_text(LINK_NO_INPUT);
		frame_append(&link->out, &message.base);
		link_flush(link);
	}
	uplink_drop(&server->uplink);
	controller_forget(server);
	shim_client_order(&server->shim, PB__SHIM_ORDER__SHIM_LINK_LOST);
	server->quit = server->collection.state == COLLECTION_IDLE;
}

void requests_take_call(struct server *server)
{
	struct call call;
	if (!door_answer(&server->uplink.door, &call))
		return;
	const Pb__Resume *request = call.request;
	if (request->command) {
		Pb__Status status = command_run(server, request->command);
		call_answer(&call, &status);
	} else if (!outbox_rewind(&server->collection.outbox, request->stream_bytes)) {
		call_refuse(&call, PB__REFUSAL__CAUSE__BEHIND);
	} else {
		controller_forget(server);
		server->detached = server->awaits_first = false;
		uplink_adopt(&server->uplink, &call);
		shim_client_resume(&server->shim, request, &server->uplink.link);
	}
	call_deinit(&call);
}
