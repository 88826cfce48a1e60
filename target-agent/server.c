#include "target-agent/server.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "proto/message.h"
#include "sonde/clock.h"
#include "target-agent/collection.h"
#include "target-agent/file_service.h"

// Bulk data joins the link only while it holds less than this, so that other messages overtake it.
#define LINK_BACKLOG_BYTES (64 * KIB)
#define HEARTBEAT_INTERVAL_NS NS_PER_S

struct server {
	const char *home;
	struct link link;
	int signal_fd;
	struct survey survey;
	struct collection collection;
	struct file_service file_service;
	bool finished, quit;
	uint64_t heartbeat_ns;
};

static void send_hello(struct server *server)
{
	Pb__Hello hello = PB__HELLO__INIT;
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	hello.protocol = PROTOCOL_VERSION;
	hello.facts = server->survey.at;
	hello.n_facts = server->survey.len;
	message.body_case = PB__FROM_AGENT__BODY_HELLO;
	message.hello = &hello;
	buf_put_text(&server->link.out, LINK_GREETING);
	link_send(&server->link, &message.base);
}

static void send_signal_message(struct server *server, Pb__FromAgent__BodyCase which)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	message.body_case = which;
	message.heartbeat = true; // `finished` shares its place
	link_send(&server->link, &message.base);
}

static void start(struct server *server, const Pb__Start *request)
{
	SCOPED(err_release)
	struct err *err = collection_start(&server->collection, request, &server->survey);
	if (!err)
		return;
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	message.body_case = PB__FROM_AGENT__BODY_FAILURE;
	message.failure = pb_text(err->message);
	link_send(&server->link, &message.base);
}

static void dispatch(struct server *server, const Pb__FromHost *message)
{
	struct collection *collection = &server->collection;
	switch (message->body_case) {
	case PB__FROM_HOST__BODY_START:
		start(server, message->start);
		break;
	case PB__FROM_HOST__BODY_UPLOAD:
		upload_append(&collection->upload, server->home, message->upload);
		break;
	case PB__FROM_HOST__BODY_INPUT:
		relay_input(&collection->relay, message->input);
		break;
	case PB__FROM_HOST__BODY_ACK:
		outbox_acknowledge(&collection->outbox, message->ack->stream_bytes);
		collection->relay.output_acknowledged = message->ack->output_bytes;
		break;
	case PB__FROM_HOST__BODY_FILE:
		file_service_request(&server->file_service, message->file);
		break;
	case PB__FROM_HOST__BODY_STOP:
		collection_stop(collection, message->stop);
		break;
	case PB__FROM_HOST__BODY_CLOSE_OUTPUT:
		relay_close_output(&collection->relay, message->close_output);
		break;
	case PB__FROM_HOST__BODY_QUIT:
		server->quit = true;
		break;
	default:
		break;
	}
}

static void receive(struct server *server)
{
	struct frame frame;
	enum frame_state state;
	link_exchange(&server->link);
	while ((state = link_take(&server->link, &frame)) == FRAME_READY) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__FromHost *message =
			parcel_unpack(&parcel, &pb__from_host__descriptor, frame.body);
		if (message)
			dispatch(server, message);
	}
	server->quit |= state != FRAME_NEED_MORE || server->link.closed;
}

static int signals_open(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void signals_take(struct server *server)
{
	struct signalfd_siginfo info;
	while (read(server->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		// In a local run, Ctrl-C reaches the agent and the program along with the host.
		if (info.ssi_signo == SIGINT)
			collection_stop(&server->collection, PB__STOP_REASON__STOP_INTERRUPTED);
		else if (info.ssi_signo != SIGCHLD)
			collection_stop(&server->collection, PB__STOP_REASON__STOP_AGENT_SIGNAL);
	}
}

// Fills the link: records first, then files. True if more is ready to go.
static bool produce(struct server *server)
{
	struct collection *collection = &server->collection;
	struct link *link = &server->link;
	// Until the program runs, a failure may yet take the place of the records.
	bool all_sent = outbox_send(&collection->outbox, &link->out,
				    collection->state == COLLECTION_IDLE ? 0 : LINK_BACKLOG_BYTES);
	if (all_sent && !server->finished && collection->state == COLLECTION_ENDED &&
	    relay_is_done(&collection->relay)) {
		send_signal_message(server, PB__FROM_AGENT__BODY_FINISHED);
		server->finished = true;
	}
	if (server->file_service.jobs.len && link->out.len < LINK_BACKLOG_BYTES)
		file_service_step(&server->file_service);
	uint64_t now_ns = clock_now_ns();
	if (link->out.len) {
		server->heartbeat_ns = now_ns;
	} else if (now_ns - server->heartbeat_ns >= HEARTBEAT_INTERVAL_NS) {
		send_signal_message(server, PB__FROM_AGENT__BODY_HEARTBEAT);
		server->heartbeat_ns = now_ns;
	}
	link_flush(link);
	return (!all_sent && collection->state != COLLECTION_IDLE) || server->file_service.jobs.len;
}

static void serve(struct server *server)
{
	while (!server->quit) {
		int wait_ms = collection_step(&server->collection);
		if (produce(server) && server->link.out.len < LINK_BACKLOG_BYTES)
			wait_ms = 0;
		struct pollfd fds[4 + RELAY_WATCHES] = {
			{ .fd = server->signal_fd, .events = POLLIN },
			{ .fd = server->collection.outbox.wake_fd, .events = POLLIN },
		};
		link_watch(&server->link, fds + 2);
		relay_watch(&server->collection.relay, fds + 4);
		poll(fds, ARRAY_LEN(fds), wait_ms);
		signals_take(server);
		receive(server);
	}
}

void server_run(const char *home)
{
	struct server server = { .home = home, .signal_fd = signals_open() };
	link_init(&server.link, STDIN_FILENO, STDOUT_FILENO);
	survey_init(&server.survey);
	collection_init(&server.collection, &server.link);
	file_service_init(&server.file_service, &server.collection.files, &server.link);
	send_hello(&server);
	serve(&server);
	file_service_deinit(&server.file_service);
	collection_deinit(&server.collection);
	survey_deinit(&server.survey);
	link_deinit(&server.link);
	fd_release(&server.signal_fd);
}
