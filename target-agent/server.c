#include "target-agent/server.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "proto/rendezvous.h"
#include "target-agent/cleanup.h"
#include "target-agent/collection.h"
#include "target-agent/door.h"
#include "target-agent/file_service.h"
#include "target-agent/pace.h"
#include "target-agent/signals.h"

// Bulk data joins the link only while it holds less than this, so that other messages overtake it.
#define LINK_BACKLOG_BYTES (64 * KIB)
#define SLICE_MIN_BYTES (32 * KIB)
#define FIRST_PATIENCE_NS (60 * NS_PER_S)
#define SILENCE_NS (LINK_SILENCE_MS * NS_PER_MS)

struct server {
	const char *home;
	struct link link;
	struct pace pace;
	struct door door;
	int signal_fd;
	struct survey survey;
	struct collection collection;
	struct file_service file_service;
	bool spoken_to; // until then the link may yet go to another agent, so nothing is sent
	bool start_tried, linked, finished, quit;
	uint64_t patience_ns; // with a silent host; UINT64_MAX when detached
	uint64_t timeout_ns;  // what that becomes once a detached collection is picked up
	uint64_t heard_ns, spoke_ns, turn_ns;
};

#define SEND(server, kind, field, value) \
	do { \
		Pb__FromAgent message_ = PB__FROM_AGENT__INIT; \
		message_.body_case = PB__FROM_AGENT__BODY_##kind; \
		message_.field = (value); \
		link_send(&(server)->link, &message_.base); \
	} while (0)

static void flush_whole(struct server *server)
{
	io_write_all(server->link.out_fd, server->link.out.at, server->link.out.len);
	server->link.out.len = 0;
}

static void greet(struct server *server)
{
	Pb__Hello hello = PB__HELLO__INIT;
	hello.protocol = PROTOCOL_VERSION;
	hello.facts = server->survey.at;
	hello.n_facts = server->survey.len;
	buf_put_text(&server->link.out, LINK_GREETING);
	SEND(server, HELLO, hello, &hello);
	flush_whole(server);
}

static void signals_take(struct server *server)
{
	struct signalfd_siginfo info;
	while (read(server->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		// In a local run, Ctrl-C reaches the agent and the program along with the host.
		if (info.ssi_signo == SIGINT) {
			collection_stop(&server->collection, PB__STOP_REASON__STOP_INTERRUPTED);
		} else if (info.ssi_signo != SIGCHLD) {
			collection_stop(&server->collection, PB__STOP_REASON__STOP_AGENT_SIGNAL);
			server->patience_ns = 0; // it finishes only for a host that is there
		}
	}
}

static struct err *start_try(struct server *server, const Pb__Start *request)
{
	if (!start_shares_terminal(request)) {
		for (size_t i = 0; i < request->n_stdio; i++)
			close(request->stdio[i]);
		TRY(door_leave_session(&server->door));
	}
	TRY(door_open(&server->door, request->ticket));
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
		SEND(server, FAILURE, failure, pb_text(err->message));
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
		flush_whole(server);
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
		SEND(server, STATUS, status, &status);
		break;
	case PB__FROM_HOST__BODY_CLOSE_OUTPUT:
		relay_close_output(&collection->relay, message->close_output);
		break;
	case PB__FROM_HOST__BODY_CLEAN:
		cleanup_run(server->home, message->clean, &cleaned);
		SEND(server, CLEANED, cleaned, &cleaned);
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

static void receive(struct server *server)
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
	SEND(server, RESUMED, resumed, &resumed);
}

// The newest controller wins, and one that it replaced cannot come back by itself.
static void call_take(struct server *server)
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

// Fills the link: records first, then output, then files. True if more could go at once.
static bool produce(struct server *server, uint64_t now_ns)
{
	struct collection *collection = &server->collection;
	struct link *link = &server->link;
	// Until the collection runs, a failure may yet take the place of the records.
	bool open = server->linked && collection->state != COLLECTION_IDLE;
	uint64_t room = open ? pace_room(&server->pace, link->written_bytes, now_ns) : 0;
	size_t enough = (size_t)MIN(room, LINK_BACKLOG_BYTES);
	bool all_sent = outbox_send(&collection->outbox, &link->out, enough);
	all_sent &= relay_send(&collection->relay, enough);
	if (open && all_sent && !server->finished && collection->state == COLLECTION_ENDED &&
	    relay_is_done(&collection->relay)) {
		SEND(server, FINISHED, finished, true);
		server->finished = true;
	}
	if (file_service_is_ready(&server->file_service) && link->out.len < enough)
		file_service_step(&server->file_service,
				  (size_t)MAX(MIN(room, FILE_SLICE_BYTES), SLICE_MIN_BYTES));
	if (server->spoken_to && !link->out.len &&
	    now_ns - server->spoke_ns >= LINK_HEARTBEAT_MS * NS_PER_MS)
		SEND(server, HEARTBEAT, heartbeat, true);
	if (link->out.len)
		server->spoke_ns = now_ns;
	link_flush(link);
	return (!all_sent || file_service_is_ready(&server->file_service)) &&
	       link->out.len < enough;
}

static void patience_check(struct server *server)
{
	uint64_t now_ns = clock_now_ns();
	// The time for which this process was itself stopped, as by Ctrl-Z, says nothing of the
	// host.
	if (now_ns - server->turn_ns > SILENCE_NS / 2)
		server->heard_ns = MIN(now_ns, server->heard_ns + (now_ns - server->turn_ns));
	server->turn_ns = now_ns;
	uint64_t silent_ns = now_ns - server->heard_ns;
	server->collection.relay.unattended = !server->linked || silent_ns > SILENCE_NS;
	server->quit |= server->collection.relay.unattended && silent_ns >= server->patience_ns;
}

static void serve(struct server *server)
{
	while (!server->quit) {
		int wait_ms = collection_step(&server->collection);
		if (produce(server, clock_now_ns()))
			wait_ms = 0;
		struct pollfd fds[4 + DOOR_WATCHES + RELAY_WATCHES] = {
			{ .fd = server->signal_fd, .events = POLLIN },
			{ .fd = server->collection.outbox.wake_fd, .events = POLLIN },
		};
		link_watch(&server->link, fds + 2);
		door_watch(&server->door, fds + 4);
		relay_watch(&server->collection.relay, fds + 4 + DOOR_WATCHES);
		poll(fds, ARRAY_LEN(fds), MIN(wait_ms, LINK_HEARTBEAT_MS));
		signals_take(server);
		receive(server);
		if (fds[4].revents || fds[5].revents)
			call_take(server);
		patience_check(server);
	}
	link_flush(&server->link);
}

// A program that was left running would die with its parent, or of its broken pipes.
static void program_outwait(struct server *server, struct program program)
{
	prctl(PR_SET_NAME, "sonde-drain");
	door_release_link(&server->door);
	signals_unblock();
	while (relay_discard(&server->collection.relay, LINK_HEARTBEAT_MS) ||
	       !program_has_ended(&program))
		program_reap(&program);
}

void server_run(const char *home)
{
	struct server server = { .home = home,
				 .signal_fd = signals_open(),
				 .linked = true,
				 .patience_ns = FIRST_PATIENCE_NS,
				 .heard_ns = clock_now_ns(),
				 .turn_ns = clock_now_ns() };
	link_init(&server.link, STDIN_FILENO, STDOUT_FILENO);
	door_init(&server.door);
	survey_init(&server.survey);
	collection_init(&server.collection, &server.link);
	file_service_init(&server.file_service, &server.collection.files, &server.link);
	greet(&server);
	serve(&server);

	struct program program = { server.collection.program.pid,
				   server.collection.program.exited };
	door_deinit(&server.door);
	file_service_deinit(&server.file_service);
	collection_deinit(&server.collection);
	survey_deinit(&server.survey);
	link_deinit(&server.link);
	if (program.pid && server.collection.reason == PB__STOP_REASON__STOP_DETACHED)
		program_outwait(&server, program);
	relay_deinit(&server.collection.relay);
	fd_release(&server.signal_fd);
}
