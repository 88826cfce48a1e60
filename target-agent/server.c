#include "target-agent/server.h"

#include "target-agent/requests.h"

#define SLICE_MIN_BYTES (32 * KIB)
#define FIRST_PATIENCE_NS (60 * NS_PER_S)

static void greet(struct server *server)
{
	struct link *link = &server->uplink.link;
	Pb__Hello hello = PB__HELLO__INIT;
	hello.protocol = PROTOCOL_VERSION;
	PB_SET(&hello, path, pb_text(server->path));
	hello.facts = server->survey.at;
	hello.n_facts = server->survey.len;
	buf_put_text(&link->out, "\n" LINK_READY "\n");
	LINK_SEND(link, HELLO, hello, &hello);
	link_flush_whole(link);
}

// Fills the link: records first, then output, then files. True if more could go at once.
static bool produce(struct server *server)
{
	struct collection *collection = &server->collection;
	struct link *link = &server->uplink.link;
	// The records of a start that failed stay here: the failure has taken their place.
	bool open = server->uplink.linked &&
		    !(server->start_tried && collection->state == COLLECTION_IDLE);
	uint64_t room = open ? pace_room(&server->pace, link->written_bytes, clock_now_ns()) : 0;
	size_t enough = (size_t)MIN(room, LINK_BACKLOG_BYTES);
	size_t for_stream = server->finished ? 0 : enough;
	bool all_sent = outbox_send(&collection->outbox, &link->out, for_stream);
	if (!server->leaving)
		all_sent &= shim_client_send(&server->shim, &link->out, for_stream);
	bool is_over = collection->state == COLLECTION_ENDED && shim_client_finish(&server->shim);
	if (open && all_sent && !server->finished && (is_over || server->leaving)) {
		LINK_SEND(link, FINISHED, finished, true);
		server->finished = true;
	}
	if (file_service_is_ready(&server->file_service) && link->out.len < enough)
		file_service_step(&server->file_service,
				  (size_t)MAX(MIN(room, FILE_SLICE_BYTES), SLICE_MIN_BYTES));
	if (server->spoken_to)
		uplink_beat(&server->uplink);
	link_flush(link);
	link_flush(&server->shim.link);
	return ((!all_sent && !server->finished) || file_service_is_ready(&server->file_service)) &&
	       link->out.len < enough;
}

// Without a controller, sampling ends after the timeout. The agent stays while the program lives,
// and lingers after that.
static void absence_tend(struct server *server, uint64_t silent_ns)
{
	struct collection *collection = &server->collection;
	if (collection->state == COLLECTION_IDLE) {
		server->quit |= silent_ns >= FIRST_PATIENCE_NS || server->signalled;
		return;
	}
	server->quit |= server->signalled || server->cancelled;
	if (server->awaits_first)
		return;
	if (!server->detached && silent_ns >= server->timeout_ns)
		collection_stop(collection, STOP(CONTROLLER_LOST));
	server->quit |= collection->state == COLLECTION_ENDED &&
			MIN(silent_ns, clock_now_ns() - collection->ended_ns) >= server->linger_ns;
}

// Gives the milliseconds until more is due.
static int tend(struct server *server)
{
	struct collection *collection = &server->collection;
	uint64_t silent_ns = uplink_silence_ns(&server->uplink);
	bool is_attended =
		server->uplink.linked && (server->is_local || silent_ns <= UPLINK_SILENCE_NS);
	if (!is_attended)
		absence_tend(server, silent_ns);
	if (!shim_client_step(&server->shim))
		outbox_warn(&collection->outbox,
			    "program-shim was killed on the target, so the program's input ended "
			    "there, "
			    "and its further output was dropped; leave that process alone");
	int wait_ms = collection_step(collection);
	enum file_demand demand = is_attended ? FILES_WANTED : FILES_UNWANTED;
	if (is_attended && collection->state == COLLECTION_ENDED)
		demand = FILES_AWAITED;
	return files_tend(&collection->files, demand) ? 0 : wait_ms;
}

static void serve(struct server *server)
{
	while (!server->quit) {
		int wait_ms = tend(server);
		if (produce(server) || server->quit)
			wait_ms = 0;
		struct pollfd fds[2 + UPLINK_WATCHES + SHIM_CLIENT_WATCHES] = {
			{ .fd = server->signals.fd, .events = POLLIN },
			{ .fd = server->collection.outbox.wake_fd, .events = POLLIN },
		};
		uplink_watch(&server->uplink, fds + 2);
		shim_client_watch(&server->shim, fds + 2 + UPLINK_WATCHES);
		poll(fds, ARRAY_LEN(fds), MIN(wait_ms, LINK_HEARTBEAT_MS));
		if (signals_take(&server->signals)) {
			collection_stop(&server->collection, STOP(AGENT_SIGNAL));
			server->signalled = true;
		}
		if (server->quit)
			break;
		requests_receive(server);
		if (uplink_has_caller(fds + 2) && !server->quit)
			requests_take_call(server);
	}
	link_flush(&server->uplink.link);
}

// The agent stays the parent of a program that runs on, since that may have asked to die with its
// parent. It reads the pipes if the shim does not.
static void program_outwait(struct server *server)
{
	struct program *program = server->collection.program;
	struct relay *relay = &server->shim.relay;
	if (server->shim.is_running)
		relay_deinit(relay);
	for (bool stays = false;; stays = true) {
		int wait_ms = program_step(program);
		relay_step(relay);
		if (!program_is_alive(program) && !relay_has_writers(relay))
			return;
		if (!stays)
			uplink_drop(&server->uplink);
		struct pollfd fds[1 + RELAY_WATCHES] = { { server->signals.fd, POLLIN, 0 } };
		relay_watch(relay, fds + 1);
		poll(fds, ARRAY_LEN(fds), wait_ms);
		if (signals_take(&server->signals) && !relay_has_writers(relay))
			return;
	}
}

static void server_finish(struct server *server)
{
	struct collection *collection = &server->collection;
	struct program *program = collection->program;
	bool has_started = collection->state != COLLECTION_IDLE;
	// An agent that is told to go leaves a program that is still awaited to its shim.
	bool hands_over = server->signalled && server->shim.is_running &&
			  collection->state == COLLECTION_WAITING && !server->cancelled;
	collection_stop(collection, STOP(HOST_FAILED));
	door_deinit(&server->uplink.door);
	shim_client_deinit(&server->shim, !hands_over);
	file_service_deinit(&server->file_service);
	collection_deinit(collection);
	survey_deinit(&server->survey);
	if (has_started && !hands_over && !program->keeper_fd)
		program_outwait(server);
	struct upload *uploads[] = { &collection->upload, &collection->library };
	ARRAY_EACH(upload, uploads) {
		if (!server->shim.is_running)
			upload_remove(*upload);
		upload_deinit(*upload);
	}
	program_destroy(program);
	relay_deinit(&server->shim.relay);
	link_deinit(&server->uplink.link);
	fd_release(&server->signals.fd);
	free(server->home);
}

void server_run(const char *path, unsigned survey)
{
	static struct server
		server; // a thread that is stuck in a file system may outlive this call
	server = (struct server){ .path = path, .home = path_dir(path) };
	signals_open(&server.signals);
	uplink_init(&server.uplink);
	door_init(&server.uplink.door);
	shim_client_init(&server.shim);
	survey_gather(&server.survey, survey);
	collection_init(&server.collection);
	file_service_init(&server.file_service, &server.collection.files, &server.uplink.link);
	greet(&server);
	serve(&server);
	server_finish(&server);
}
