#include "target-agent/server.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "target-agent/requests.h"
#include "target-agent/signals.h"

// Bulk data joins the link only while it holds less than this, so that other messages overtake it.
#define LINK_BACKLOG_BYTES (64 * KIB)
#define SLICE_MIN_BYTES (32 * KIB)
#define FIRST_PATIENCE_NS (60 * NS_PER_S)
#define SILENCE_NS (LINK_SILENCE_MS * NS_PER_MS)

static void greet(struct server *server)
{
	Pb__Hello hello = PB__HELLO__INIT;
	hello.protocol = PROTOCOL_VERSION;
	PB_SET(&hello, path, pb_text(server->path));
	hello.facts = server->survey.at;
	hello.n_facts = server->survey.len;
	buf_put_text(&server->link.out, "\n" LINK_READY "\n");
	SERVER_SEND(server, HELLO, hello, &hello);
	link_flush_whole(&server->link);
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

// Fills the link: records first, then output, then files. True if more could go at once.
static bool produce(struct server *server, uint64_t now_ns)
{
	struct collection *collection = &server->collection;
	struct link *link = &server->link;
	// The records of a start that failed stay here: the failure has taken their place.
	bool open =
		server->linked && !(server->start_tried && collection->state == COLLECTION_IDLE);
	uint64_t room = open ? pace_room(&server->pace, link->written_bytes, now_ns) : 0;
	size_t enough = (size_t)MIN(room, LINK_BACKLOG_BYTES);
	bool all_sent = outbox_send(&collection->outbox, &link->out, enough);
	all_sent &= relay_send(&collection->relay, enough);
	if (open && all_sent && !server->finished && collection->state == COLLECTION_ENDED &&
	    relay_is_done(&collection->relay)) {
		SERVER_SEND(server, FINISHED, finished, true);
		server->finished = true;
	}
	if (file_service_is_ready(&server->file_service) && link->out.len < enough)
		file_service_step(&server->file_service,
				  (size_t)MAX(MIN(room, FILE_SLICE_BYTES), SLICE_MIN_BYTES));
	if (server->spoken_to && !link->out.len &&
	    now_ns - server->spoke_ns >= LINK_HEARTBEAT_MS * NS_PER_MS)
		SERVER_SEND(server, HEARTBEAT, heartbeat, true);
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
		requests_receive(server);
		if (fds[4].revents || fds[5].revents)
			requests_take_call(server);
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

void server_run(const char *path, unsigned survey)
{
	struct server server = { .path = path,
				 .home = path_dir(path),
				 .signal_fd = signals_open(),
				 .linked = true,
				 .patience_ns = FIRST_PATIENCE_NS,
				 .heard_ns = clock_now_ns(),
				 .turn_ns = clock_now_ns() };
	link_init(&server.link, STDIN_FILENO, STDOUT_FILENO);
	door_init(&server.door);
	survey_gather(&server.survey, survey);
	collection_init(&server.collection, &server.link);
	file_service_init(&server.file_service, &server.collection.files, &server.link);
	greet(&server);
	serve(&server);

	struct program program = { server.collection.program.pid,
				   server.collection.program.exited };
	bool kept = server.collection.program.keeper_fd;
	door_deinit(&server.door);
	file_service_deinit(&server.file_service);
	collection_deinit(&server.collection);
	survey_deinit(&server.survey);
	link_deinit(&server.link);
	if (program.pid && !kept && server.collection.reason == PB__STOP_REASON__STOP_DETACHED)
		program_outwait(&server, program);
	relay_deinit(&server.collection.relay);
	fd_release(&server.signal_fd);
	free(server.home);
}
