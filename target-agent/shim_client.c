#include "target-agent/shim_client.h"

#include <sys/prctl.h>
#include <sys/socket.h>

#include "target-agent/shortage.h"

void shim_client_init(struct shim_client *client)
{
	*client = (struct shim_client){ .link = { .in_fd = -1, .closed = true } };
	relay_init(&client->relay, NULL);
}

void shim_client_deinit(struct shim_client *client, bool dismisses)
{
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_QUIT;
	message.quit = true;
	if (dismisses) {
		link_send(&client->link, &message.base);
		link_flush_whole(&client->link);
	}
	fd_release(&client->link.in_fd);
	link_deinit(&client->link);
	client->link.closed = true;
}

struct err *shim_client_start(struct shim_client *client, struct shim_setup setup,
			      const int program_ends[3])
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return shortage_of_descriptors(errno, "make a socket");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	setup.agent = fork();
	if (setup.agent < 0)
		return shortage_of_processes(errno);
	close(ends[setup.agent > 0]);
	if (setup.agent > 0) {
		for (int fd = 0; fd < 3; fd++)
			fd_release(&(int){ program_ends[fd] });
		setup.agent_fd = ends[0];
		setup.relay = &client->relay;
		setup.relay->link = &setup.uplink->link;
		shim_run(&setup);
	}
	link_init(&client->link, ends[1], ends[1]);
	relay_discard(&client->relay);
	client->is_running = true;
	return NULL;
}

void shim_client_watch(const struct shim_client *client, struct pollfd fds[SHIM_CLIENT_WATCHES])
{
	link_watch(&client->link, fds);
	relay_watch(&client->relay, fds + 2);
	for (size_t i = 2; client->is_running && i < SHIM_CLIENT_WATCHES; i++)
		fds[i].fd = -1;
}

bool shim_client_step(struct shim_client *client)
{
	bool was_running = client->is_running;
	link_exchange(&client->link);
	client->is_running = !client->link.closed;
	if (client->is_running)
		return true;
	relay_step(&client->relay);
	return !was_running || !relay_has_writers(&client->relay);
}

void shim_client_pass(struct shim_client *client, const Pb__FromHost *message)
{
	if (message->body_case == PB__FROM_HOST__BODY_CLOSE_OUTPUT)
		relay_close_output(&client->relay, message->close_output);
	link_send(&client->link, &message->base);
}

void shim_client_order(struct shim_client *client, Pb__ShimOrder order)
{
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_SHIM;
	message.shim = order;
	link_send(&client->link, &message.base);
}

// Takes the next message, and gives its kind; `whole` gets its frame.
static Pb__FromAgent__BodyCase message_take(struct shim_client *client, struct cursor *whole)
{
	SCOPED_PARCEL struct parcel parcel = { 0 };
	struct frame frame;
	const Pb__FromAgent *message =
		link_take(&client->link, &frame) == FRAME_READY
			? parcel_unpack(&parcel, &pb__from_agent__descriptor, frame.body)
			: NULL;
	if (!message)
		return PB__FROM_AGENT__BODY__NOT_SET;
	*whole = cursor_over(frame.body.at - FRAME_HEADER_BYTES, frame.bytes);
	return message->body_case;
}

bool shim_client_send(struct shim_client *client, struct buf *out, size_t enough)
{
	while (out->len < enough) {
		struct cursor frame;
		Pb__FromAgent__BodyCase kind = message_take(client, &frame);
		if (kind == PB__FROM_AGENT__BODY__NOT_SET)
			return true;
		if (kind == PB__FROM_AGENT__BODY_FINISHED)
			client->output_done = true;
		else
			buf_put(out, frame.at, frame.left);
	}
	return client->link.in_taken == client->link.in.len;
}

bool shim_client_finish(struct shim_client *client)
{
	if (!client->output_ended)
		shim_client_order(client, PB__SHIM_ORDER__SHIM_END_OUTPUT);
	client->output_ended = true;
	return client->output_done || client->link.closed;
}

// What comes before the shim's answer was for the last link. The shim never waits for anyone.
void shim_client_resume(struct shim_client *client, const Pb__Resume *request, struct link *link)
{
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_RESUME;
	message.resume = (Pb__Resume *)request;
	link_send(&client->link, &message.base);
	client->output_done = false;
	for (;;) {
		struct cursor frame;
		struct pollfd fds[2];
		Pb__FromAgent__BodyCase kind = message_take(client, &frame);
		if (kind == PB__FROM_AGENT__BODY_RESUMED) {
			buf_put(&link->out, frame.at, frame.left);
			return;
		}
		if (kind != PB__FROM_AGENT__BODY__NOT_SET)
			continue;
		if (client->link.closed)
			break;
		link_watch(&client->link, fds);
		poll(fds, ARRAY_LEN(fds), -1);
		link_exchange(&client->link);
	}
	Pb__Resumed resumed = PB__RESUMED__INIT;
	LINK_SEND(link, RESUMED, resumed, &resumed);
}
