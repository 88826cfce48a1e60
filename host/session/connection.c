#include "host/session/connection.h"

#include "host/arch/arch.h"
#include "host/base/fs.h"
#include "host/base/text.h"
#include "host/session/bootstrap.h"
#include "sonde/clock.h"
#include "sonde/limits.h"

#define SILENCE_LIMIT_S 30
// Before the script speaks, a command may be asking the user for a password.
#define LOGIN_SILENCE_LIMIT_S 300
#define CLOSE_PATIENCE_MS 1500
#define CLOSE_HASTE_MS 50
#define NOISE_MAX_BYTES (4 * MIB)
#define AGENT_MAX_BYTES (64 * MIB)

struct deployment {
	struct connection *connection;
	struct console *console;
	struct agent_images images;
	struct mapped_file own_agent;
	struct buf unusable;
	char *last_noise;
	bool started, ready;
};

static void deployment_deinit(struct deployment *deployment)
{
	VEC_FREE(&deployment->images);
	fs_unmap(&deployment->own_agent);
	buf_deinit(&deployment->unusable);
	free(deployment->last_noise);
}

static struct err *images_choose(struct deployment *deployment, const char *agent_path)
{
	struct mapped_file *file = &deployment->own_agent;
	if (!agent_path) {
		for (size_t i = 0; agent_image_at(i); i++)
			VEC_PUSH(&deployment->images, *agent_image_at(i));
		return NULL;
	}
	TRY(fs_map(file, agent_path));
	if (!file->len || file->len > AGENT_MAX_BYTES)
		return err_new(
			ERR_USAGE,
			"%s is no agent; give -agent a file like build/agent/x86_64/sonde-agent",
			agent_path);
	VEC_PUSH(&deployment->images, { NULL, file->bytes, file->bytes + file->len });
	return NULL;
}

static struct err *unsupported(const struct deployment *deployment, const char *system)
{
	SCOPED_BUF struct buf have = { 0 };
	VEC_EACH(image, &deployment->images)
		buf_format(&have, "%s%s", have.len ? ", " : "",
			   image->arch ? image->arch : "any machine");
	const char *remedy = "profile it on one of those";
	for (size_t i = 0; arch_at(i); i++) {
		SCOPED(str_vec_deinit) struct str_vec machines = { 0 };
		str_vec_split(&machines, arch_at(i)->uname_pattern ? arch_at(i)->uname_pattern : "",
			      "|");
		if (str_starts(system, "Linux ") &&
		    str_vec_has(&machines, system + strlen("Linux ")))
			remedy = "build sonde with 'make agents' to add this one";
	}
	return err_new(ERR_FAILED,
		       "unsupported architecture: %s is '%s', and this sonde has agents for Linux "
		       "on %s; %s",
		       deployment->connection->name, system, buf_text(&have), remedy);
}

static struct err *agent_send(struct deployment *deployment, const char *which)
{
	struct connection *connection = deployment->connection;
	size_t index = strtoul(which, NULL, 10);
	if (index >= deployment->images.len || connection->uploaded_agent_bytes)
		return err_new(
			ERR_FAILED,
			"%s asked for an agent out of turn; check what its login scripts print",
			connection->name);
	const struct agent_image *image = &deployment->images.at[index];
	connection->uploaded_agent_bytes = agent_image_bytes(image);
	console_status(deployment->console, "installing the agent on %s (%s)", connection->name,
		       text_bytes(agent_image_bytes(image)).text);
	buf_put(&connection->link.out, image->start, agent_image_bytes(image));
	return NULL;
}

static struct err *event_handle(struct deployment *deployment, enum bootstrap_event event,
				const char *detail)
{
	const char *name = deployment->connection->name;
	switch (event) {
	case BOOTSTRAP_NOISE:
		if (*detail)
			str_replace(&deployment->last_noise,
				    str_from(detail, MIN(strlen(detail), 200)));
		return NULL;
	case BOOTSTRAP_STARTED:
		deployment->started = true;
		if (*detail)
			return err_new(ERR_FAILED,
				       "the way to %s goes through a terminal, which mangles data; "
				       "take -t or --tty out of the command",
				       name);
		return NULL;
	case BOOTSTRAP_SEND:
		return agent_send(deployment, detail);
	case BOOTSTRAP_UNUSABLE:
		buf_format(&deployment->unusable, "%s%s", deployment->unusable.len ? ", " : "",
			   detail);
		return NULL;
	case BOOTSTRAP_UNSUPPORTED:
		return unsupported(deployment, detail);
	case BOOTSTRAP_NO_FOLDER:
		return err_new(ERR_FAILED,
			       "no usable folder for the agent on %s: %s; name one where you may "
			       "write and run programs with -target-install-dir",
			       name, buf_text(&deployment->unusable));
	default:
		deployment->ready = event == BOOTSTRAP_READY;
		return NULL;
	}
}

static struct err *never_started(const struct deployment *deployment)
{
	SCOPED_FREE char *complaint = transport_complaint(&deployment->connection->transport);
	const char *said = *complaint		    ? complaint
			   : deployment->last_noise ? deployment->last_noise
						    : "it gave no reason";
	const char *remedy = "check that the same way in gives you a shell with 'sh'";
	if (strstr(said, "Could not resolve"))
		remedy = "the host is unknown: check the name, or define it in your SSH config";
	else if (strstr(said, "Permission denied ("))
		remedy = "the login was refused: check the user name, and add your key with "
			 "ssh-copy-id or name it with -identity";
	else if (strstr(said, "Host key verification failed"))
		remedy = "the host key is unknown, revoked or changed: check it, then log in once "
			 "with ssh (after 'ssh-keygen -R' if the host was reinstalled)";
	return err_new(ERR_LINK, "cannot start the agent on %s: %s; %s",
		       deployment->connection->name, said, remedy);
}

static void await(struct connection *connection)
{
	struct pollfd fds[2];
	link_watch(&connection->link, fds);
	poll(fds, ARRAY_LEN(fds), 1000);
	size_t unsent = connection->link.out.len;
	connection_exchange(connection);
	if (connection->link.out.len < unsent)
		connection->heard_ns = clock_now_ns();
}

static struct err *deploy(struct deployment *deployment)
{
	struct connection *connection = deployment->connection;
	struct link *link = &connection->link;
	while (!deployment->ready) {
		SCOPED_FREE char *detail = NULL;
		enum bootstrap_event event = bootstrap_next(&link->in, &detail);
		if (event != BOOTSTRAP_NEED_MORE) {
			TRY(event_handle(deployment, event, detail));
			continue;
		}
		bool may_prompt = !deployment->started && connection->transport.pid &&
				  deployment->console->ask;
		// The agent's own bytes may wait in a slow link's buffers.
		uint64_t limit_s = may_prompt || connection->uploaded_agent_bytes
					   ? LOGIN_SILENCE_LIMIT_S
					   : SILENCE_LIMIT_S;
		if (link->closed)
			return never_started(deployment);
		if (clock_now_ns() - connection->heard_ns > limit_s * NS_PER_S ||
		    link->received_bytes > NOISE_MAX_BYTES)
			return err_new(ERR_LINK,
				       "the shell on %s does not get to start the agent; check "
				       "that its login scripts neither wait for input nor run on",
				       connection->name);
		await(connection);
	}
	return NULL;
}

static struct err *hello_await(struct connection *connection)
{
	const Pb__FromAgent *message = NULL;
	struct cursor frame;
	for (;;) {
		TRY(connection_receive(connection, &connection->hello, &message, &frame));
		if (message)
			break;
		TRY(connection_await(connection));
	}
	if (message->body_case != PB__FROM_AGENT__BODY_HELLO ||
	    message->hello->protocol != PROTOCOL_VERSION)
		return err_new(ERR_FAILED,
			       "the agent on %s speaks another protocol; use the agent that came "
			       "with this sonde",
			       connection->name);
	connection->facts = (struct facts){ message->hello->facts, message->hello->n_facts };
	connection->link.taken_bytes = 0;
	return NULL;
}

struct err *connection_open(struct connection *connection, const struct connection_options *options,
			    struct console *console)
{
	*connection = (struct connection){ .name = target_name(options->target),
					   .transport = { .fd = -1, .error_fd = -1 },
					   .link.closed = true };
	SCOPED(deployment_deinit) struct deployment deployment = { connection, console };
	const char *install_dir = options->install_dir ? options->install_dir : "";
	if (strchr(install_dir, '\n'))
		return err_new(ERR_USAGE, "the agent's folder cannot have a newline in its name; "
					  "choose another -target-install-dir");
	TRY(images_choose(&deployment, options->agent_path));
	SCOPED_FREE char *script = bootstrap_script(&deployment.images);
	TRY(transport_open(&connection->transport, options->target, &options->login, script,
			   console));
	link_init(&connection->link, connection->transport.fd, connection->transport.fd);
	buf_format(&connection->link.out, "%s%s\n", *install_dir == '-' ? "./" : "", install_dir);
	connection->heard_ns = clock_now_ns();
	TRY(deploy(&deployment));
	SCOPED_FREE char *complaint = transport_complaint(&connection->transport);
	if (strstr(complaint, "REMOTE HOST IDENTIFICATION HAS CHANGED"))
		console_note(console,
			     "warning: the host key of %s has changed, and ssh goes on since "
			     "StrictHostKeyChecking is off",
			     connection->name);
	return hello_await(connection);
}

void connection_close(struct connection *connection, enum farewell farewell)
{
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_QUIT;
	message.quit = true;
	if (connection->hello.message && farewell == FAREWELL_QUIT)
		link_send(&connection->link, &message.base);
	link_flush(&connection->link);
	transport_close(&connection->transport,
			farewell == FAREWELL_NONE ? CLOSE_HASTE_MS : CLOSE_PATIENCE_MS);
	link_deinit(&connection->link);
	parcel_deinit(&connection->hello);
}

void connection_exchange(struct connection *connection)
{
	uint64_t before = connection->link.received_bytes;
	link_exchange(&connection->link);
	if (connection->link.received_bytes > before)
		connection->heard_ns = clock_now_ns();
}

struct err *connection_receive(struct connection *connection, struct parcel *parcel,
			       const Pb__FromAgent **message, struct cursor *frame_bytes)
{
	struct frame frame;
	enum frame_state state = link_take(&connection->link, &frame);
	*message = state == FRAME_READY
			   ? parcel_unpack(parcel, &pb__from_agent__descriptor, frame.body)
			   : NULL;
	if (*message) {
		*frame_bytes = cursor_over(frame.body.at - FRAME_HEADER_BYTES, frame.bytes);
		return NULL;
	}
	if (state == FRAME_NEED_MORE)
		return NULL;
	return connection_nonsense(connection->name, state == FRAME_READY
							     ? "a message that cannot be read"
							     : "a damaged or oversized frame");
}

struct err *connection_nonsense(const char *target, const char *what)
{
	return err_new(
		ERR_FAILED,
		"%s sent data that is not the agent's (%s); check that nothing else writes to "
		"the session's output, and use the agent that came with this sonde",
		target, what);
}

struct err *connection_await(struct connection *connection)
{
	if (connection->link.closed) {
		SCOPED_FREE char *complaint = transport_complaint(&connection->transport);
		return err_new(ERR_LINK,
			       "the connection to %s closed early%s%s%s; check the link, and "
			       "whether the agent was killed",
			       connection->name, *complaint ? " (" : "", complaint,
			       *complaint ? ")" : "");
	}
	await(connection);
	if (clock_now_ns() - connection->heard_ns <= SILENCE_LIMIT_S * NS_PER_S)
		return NULL;
	return err_new(ERR_LINK,
		       "%s has been silent for %d s; check the link, and that the machine is up",
		       connection->name, SILENCE_LIMIT_S);
}
