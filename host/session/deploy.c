#include "host/session/deploy.h"

#include "host/base/fs.h"
#include "host/base/text.h"
#include "host/session/bootstrap.h"
#include "host/session/obstacles.h"
#include "sonde/clock.h"

// Before the script speaks, a command may be asking the user for a password; and the agent's own
// bytes may wait in a slow link's buffers.
#define LONG_SILENCE_LIMIT_S 300
#define NOISE_MAX_BYTES (4 * MIB)
#define NOISE_SHOWN_BYTES 200
#define AGENT_MAX_BYTES (64 * MIB)

struct deployment {
	struct connection *connection;
	const struct connection_options *options;
	struct console *console;
	struct agent_images images;
	struct mapped_file own_agent;
	struct buf unusable;
	char *last_noise;
	bool started, probe_heard, ready;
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
	buf_put_text(&connection->link.out, BOOTSTRAP_PROBE "\n");
	buf_put(&connection->link.out, image->start, agent_image_bytes(image));
	return NULL;
}

static struct err *event_handle(struct deployment *deployment, enum bootstrap_event event,
				const char *detail)
{
	const struct target *target = deployment->options->target;
	switch (event) {
	case BOOTSTRAP_NOISE:
		if (*detail)
			str_replace(&deployment->last_noise,
				    str_from(detail, MIN(strlen(detail), NOISE_SHOWN_BYTES)));
		return NULL;
	case BOOTSTRAP_STARTED:
		deployment->started = true;
		if (target->kind != TARGET_LOCAL)
			console_status(deployment->console, "starting the agent on %s",
				       target_name(target));
		return *detail ? obstacle_mangling(target) : NULL;
	case BOOTSTRAP_LACKS:
		return obstacle_lack(target, detail);
	case BOOTSTRAP_SEND:
		return agent_send(deployment, detail);
	case BOOTSTRAP_HEARD:
		deployment->probe_heard = true;
		if (!*detail)
			return err_new(ERR_FAILED, "on %s: " LINK_NO_INPUT, target_name(target));
		return str_eq(detail, BOOTSTRAP_PROBE) ? NULL : obstacle_mangling(target);
	case BOOTSTRAP_UNUSABLE:
		buf_format(&deployment->unusable, "%s%s", deployment->unusable.len ? ", " : "",
			   detail);
		return NULL;
	case BOOTSTRAP_UNSUPPORTED:
		return obstacle_machine(target, detail, &deployment->images);
	case BOOTSTRAP_NO_FOLDER:
		return err_new(ERR_FAILED,
			       "no usable folder for the agent on %s: %s; name one where you may "
			       "write and run programs with -target-install-dir",
			       target_name(target), buf_text(&deployment->unusable));
	case BOOTSTRAP_BROKEN:
		return obstacle_broken_agent(target, detail, deployment->options->agent_path);
	case BOOTSTRAP_NO_SUDO:
		return obstacle_sudo(target, detail);
	default:
		deployment->ready = event == BOOTSTRAP_READY;
		return NULL;
	}
}

static struct err *script_await(struct deployment *deployment)
{
	struct connection *connection = deployment->connection;
	const struct target *target = deployment->options->target;
	if (connection->link.closed) {
		SCOPED_FREE char *complaint = transport_complaint(&connection->transport);
		return obstacle_hang_up(target, *complaint ? complaint : deployment->last_noise);
	}
	bool may_prompt = !deployment->started && connection->transport.pid &&
			  target->kind != TARGET_LOCAL && deployment->console->ask;
	uint64_t limit_s = may_prompt || deployment->probe_heard ? LONG_SILENCE_LIMIT_S
								 : CONNECTION_SILENCE_LIMIT_S;
	if (clock_now_ns() - connection->heard_ns > limit_s * NS_PER_S ||
	    connection->link.received_bytes > NOISE_MAX_BYTES)
		return obstacle_stall(target);
	connection_wait(connection);
	return NULL;
}

static struct err *script_follow(struct deployment *deployment)
{
	while (!deployment->ready) {
		SCOPED_FREE char *detail = NULL;
		enum bootstrap_event event =
			bootstrap_next(&deployment->connection->link.in, &detail);
		TRY(event == BOOTSTRAP_NEED_MORE ? script_await(deployment)
						 : event_handle(deployment, event, detail));
	}
	return NULL;
}

struct err *deploy(struct connection *connection, const struct connection_options *options,
		   struct console *console)
{
	SCOPED(deployment_deinit) struct deployment deployment = { connection, options, console };
	if (options->install_dir && strchr(options->install_dir, '\n'))
		return err_new(ERR_USAGE, "the agent's folder cannot have a newline in its name; "
					  "choose another -target-install-dir");
	TRY(images_choose(&deployment, options->agent_path));
	SCOPED_BUF struct buf input = { 0 };
	SCOPED_FREE char *service =
		str_format("serve %u%s%s", options->survey, options->series ? " series" : "",
			   options->sudo ? " sudo" : "");
	SCOPED_FREE char *script =
		bootstrap_script(&deployment.images, options->install_dir, service, &input);
	TRY(transport_open(&connection->transport, options->target, &options->login, script,
			   console));
	link_init(&connection->link, connection->transport.fd, connection->transport.fd);
	buf_put(&connection->link.out, input.at, input.len);
	connection->heard_ns = clock_now_ns();
	TRY(script_follow(&deployment));
	SCOPED_FREE char *complaint = transport_complaint(&connection->transport);
	if (strstr(complaint, "REMOTE HOST IDENTIFICATION HAS CHANGED"))
		console_note(console,
			     "warning: the host key of %s has changed, and ssh goes on since "
			     "StrictHostKeyChecking is off",
			     connection->name);
	return NULL;
}

// What comes before the event is the end of the last conversation.
static struct err *event_await(struct connection *connection, enum bootstrap_event wanted)
{
	for (;;) {
		SCOPED_FREE char *detail = NULL;
		enum bootstrap_event event = bootstrap_next(&connection->link.in, &detail);
		if (event == wanted)
			return NULL;
		if (connection->link.received_bytes > NOISE_MAX_BYTES)
			return connection_nonsense(connection->name, "more after its end");
		TRY(event == BOOTSTRAP_NEED_MORE ? connection_await(connection) : NULL);
	}
}

struct err *deploy_next(struct connection *connection)
{
	struct link *link = &connection->link;
	link_exchange(link);
	link->received_bytes = connection->uploaded_agent_bytes = 0;
	connection->heard_ns = clock_now_ns();
	TRY(event_await(connection, BOOTSTRAP_NEXT));
	buf_put_text(&link->out, "\n");
	return event_await(connection, BOOTSTRAP_READY);
}
