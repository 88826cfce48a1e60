#include "target-agent/requests.h"

#include "proto/rendezvous.h"
#include "target-agent/cleanup.h"

static struct err *start_try(struct server *server, const Pb__Start *request)
{
	if (!start_shares_terminal(request)) {
		for (size_t i = 0; i < request->n_stdio; i++)
			close(request->stdio[i]);
		TRY(door_leave_session(&server->door));
	}
	TRY(door_open(&server->door, request->ticket));
	if (request->library)
		upload_append(&server->collection.library, server->home, request->library);
	TRY(collection_start(&server->collection, request, &server->survey));
	server->timeout_ns = request->reconnect_timeout_ns;
	server->patience_ns = request->detached ? UINT64_MAX : request->reconnect_timeout_ns;
	return NULL;
}

static void start(struct server *server, const Pb__Start *request)
{
	if (server->start_tried)
		return;
	server->start_tried = true;
	SCOPED(err_release) struct err *err = start_try(server, request);
	if (err) {
		fd_release(&server->door.listen_fd);
		SERVER_SEND(server, FAILURE, failure, pb_text(err->message));
	}
}

// A cancelled collection has nothing more to give, and its agent leaves at once.
static Pb__Status command_run(struct server *server, const Pb__Command *command)
{
	Pb__Status status = PB__STATUS__INIT;
	collection_command(&server->collection, command, &status);
	server->quit |= command->verb == PB__COMMAND__VERB__CANCEL;
	return status;
}

// It goes at once: the host's bound on the offset is half the round trip.
static void clock_tell(struct server *server, uint64_t question)
{
	Pb__ClockReading reading = PB__CLOCK_READING__INIT;
	reading.question = question;
	reading.time_ns = clock_now_ns();
	SERVER_SEND(server, CLOCK, clock, &reading);
	link_flush(&server->link);
}

static void dispatch(struct server *server, const Pb__FromHost *message)
{
	struct collection *collection = &server->collection;
	Pb__Status status;
	Pb__Cleaned cleaned = PB__CLEANED__INIT;
	switch (message->body_case) {
	case PB__FROM_HOST__BODY_START:
		start(server, message->start);
		break;
	case PB__FROM_HOST__BODY_RESUME:
		if (!server->spoken_to)
			door_call(message->resume, &server->link);
		link_flush_whole(&server->link);
		server->quit = true;
		break;
	case PB__FROM_HOST__BODY_UPLOAD:
		upload_append(&collection->upload, server->home, message->upload);
		break;
	case PB__FROM_HOST__BODY_INPUT:
		relay_input(&collection->relay, message->input);
		break;
	case PB__FROM_HOST__BODY_ACK:
		outbox_acknowledge(&collection->outbox, message->ack->stream_bytes);
		backlog_acknowledge(&collection->relay.output, message->ack->output_bytes);
		// The host's `quit` may get lost, and nobody would come again.
		if (server->finished &&
		    message->ack->stream_bytes == outbox_bytes(&collection->outbox))
			server->patience_ns = MIN(server->patience_ns, server->timeout_ns);
		server->pace.arrived = MAX(server->pace.arrived, message->ack->link_bytes);
		break;
	case PB__FROM_HOST__BODY_FILE:
		file_service_request(&server->file_service, message->file);
		break;
	case PB__FROM_HOST__BODY_COMMAND:
		status = command_run(server, message->command);
		SERVER_SEND(server, STATUS, status, &status);
		break;
	case PB__FROM_HOST__BODY_CLOSE_OUTPUT:
		relay_close_output(&collection->relay, message->close_output);
		break;
	case PB__FROM_HOST__BODY_CLEAN:
		cleanup_run(server->home, message->clean, &cleaned);
		SERVER_SEND(server, CLEANED, cleaned, &cleaned);
		break;
	case PB__FROM_HOST__BODY_CLOCK:
		clock_tell(server, message->clock);
		break;
	case PB__FROM_HOST__BODY_QUIT:
		server->quit = true;
		break;
	default:
		break;
	}
	server->spoken_to = true;
}

static void link_forget(struct server *server)
{
	link_deinit(&server->link);
	server->link = (struct link){ .closed = true };
	server->pace = (struct pace){ 0 };
	server->linked = server->finished = false;
	file_service_reset(&server->file_service);
}

void requests_receive(struct server *server)
{
	struct frame frame;
	enum frame_state state = FRAME_NEED_MORE;
	uint64_t before = server->link.received_bytes;
	link_exchange(&server->link);
	if (server->link.received_bytes > before)
		server->heard_ns = clock_now_ns();
	while (!server->quit && (state = link_take(&server->link, &frame)) == FRAME_READY) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__FromHost *message =
			parcel_unpack(&parcel, &pb__from_host__descriptor, frame.body);
		if (message)
			dispatch(server, message);
	}
	if (server->quit || !server->linked || (state == FRAME_NEED_MORE && !server->link.closed))
		return;
	if (!server->spoken_to && server->link.closed) {
		Pb__FromAgent message = PB__FROM_AGENT__INIT;
		message.body_case = PB__FROM_AGENT__BODY_FAILURE;
		message.failure = pb_text(LINK_NO_INPUT);
		frame_append(&server->link.out, &message.base);
		link_flush(&server->link);
	}
	door_release_link(&server->door);
	link_forget(server);
	server->quit = server->collection.state == COLLECTION_IDLE;
}

static void link_adopt(struct server *server, struct call *call)
{
	Pb__Resumed resumed = PB__RESUMED__INIT;
	link_forget(server);
	door_take_link(&server->door, call);
	link_init(&server->link, STDIN_FILENO, STDOUT_FILENO);
	server->linked = true;
	server->heard_ns = clock_now_ns();
	relay_resume(&server->collection.relay, call->request, &resumed);
	SERVER_SEND(server, RESUMED, resumed, &resumed);
}

// The newest controller wins, and one that it replaced cannot come back by itself.
void requests_take_call(struct server *server)
{
	struct call call;
	if (!door_answer(&server->door, &call))
		return;
	const Pb__Resume *request = call.request;
	if (request->command) {
		Pb__Status status = command_run(server, request->command);
		Pb__FromAgent message = PB__FROM_AGENT__INIT;
		message.body_case = PB__FROM_AGENT__BODY_STATUS;
		message.status = &status;
		rendezvous_send(call.fd, &message.base, NULL);
	} else if (request->has_output_bytes &&
		   request->ticket->controller != server->door.controller) {
		call_refuse(&call, PB__REFUSAL__CAUSE__REPLACED);
	} else if (!outbox_rewind(&server->collection.outbox, request->stream_bytes)) {
		call_refuse(&call, PB__REFUSAL__CAUSE__BEHIND);
	} else {
		link_adopt(server, &call);
	}
	call_deinit(&call);
}
