#include "host/session/desk.h"

#include "proto/command.h"
#include "proto/rendezvous.h"
#include "sonde/limits.h"

#define ORDERS_MAX 256

struct err *desk_open(struct desk *desk, const struct ticket *ticket)
{
	*desk = (struct desk){ .listen_fd = rendezvous_listen(RENDEZVOUS_CONTROLLER, ticket->name),
			       .caller_fd = -1,
			       .next_id = ticket->controller };
	return desk->listen_fd < 0 ? err_os(errno, "listen for 'sonde command'") : NULL;
}

static void status_tell(struct order *order, const Pb__Status *status)
{
	Pb__Status copy = *status;
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	copy.base.n_unknown_fields = 0;
	message.body_case = PB__FROM_AGENT__BODY_STATUS;
	message.status = &copy;
	if (order->client_fd >= 0)
		rendezvous_send(order->client_fd, &message.base, NULL);
}

static void order_drop(struct desk *desk, size_t index)
{
	struct order *order = &desk->orders.at[index];
	fd_release(&order->client_fd);
	free(order->command.label.data);
	memmove(order, order + 1, (--desk->orders.len - index) * sizeof(*order));
	desk->first_sent &= index > 0;
}

void desk_close(struct desk *desk, bool ended)
{
	Pb__Status status = PB__STATUS__INIT;
	status.state = PB__STATUS__STATE__ENDED;
	while (desk->orders.len) {
		if (ended)
			status_tell(desk->orders.at, &status);
		order_drop(desk, 0);
	}
	VEC_FREE(&desk->orders);
	fd_release(&desk->listen_fd);
	fd_release(&desk->caller_fd);
}

void desk_watch(const struct desk *desk, struct pollfd fds[DESK_WATCHES])
{
	bool has_room = desk->orders.len < ORDERS_MAX;
	fds[0] = (struct pollfd){ .fd = has_room ? desk->listen_fd : -1, .events = POLLIN };
	fds[1] = (struct pollfd){ .fd = desk->caller_fd, .events = POLLIN };
}

static void order_add(struct desk *desk, const Pb__Command *given, int client_fd)
{
	struct order order = { *given, client_fd };
	order.command.base.n_unknown_fields = 0;
	order.command.id = ++desk->next_id;
	PB_SET(&order.command, label,
	       pb_text(str_from(given->label.data, MIN(given->label.len, MARK_LABEL_MAX_BYTES))));
	VEC_PUSH(&desk->orders, order);
}

void desk_listen(struct desk *desk, const struct pollfd fds[DESK_WATCHES])
{
	if (fds[1].revents) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__Command *command = rendezvous_receive(desk->caller_fd, &parcel,
								&pb__command__descriptor, NULL);
		if (command)
			order_add(desk, command, fd_take(&desk->caller_fd));
		fd_release(&desk->caller_fd);
	}
	int fd = fds[0].revents ? rendezvous_accept(desk->listen_fd) : -1;
	if (fd >= 0) { // a caller that was too slow tries again
		fd_release(&desk->caller_fd);
		desk->caller_fd = fd;
	}
}

void desk_request(struct desk *desk, const struct stop_request *request)
{
	Pb__Command stop = PB__COMMAND__INIT;
	Pb__Command leave = PB__COMMAND__INIT;
	stop.verb = PB__COMMAND__VERB__STOP;
	leave.verb = PB__COMMAND__VERB__LEAVE;
	PB_SET(&stop, reason, request->reason);
	PB_SET(&stop, signal, (uint32_t)request->signal);
	if (request->reached_group) {
		PB_SET(&stop, signalled_group, getpgrp());
		desk->signalled_ns = request->time_ns;
	}
	if (request->stops)
		order_add(desk, &stop, -1);
	if (request->leaves)
		order_add(desk, &leave, -1);
}

void desk_send(struct desk *desk, struct link *link, uint64_t begun_ns)
{
	if (!desk->orders.len || desk->first_sent)
		return;
	// The program may run before the news of that is here. One that began later had no signal.
	Pb__Command *command = &desk->orders.at[0].command;
	if (command->has_signalled_group && !begun_ns)
		return;
	if (desk->signalled_ns && desk->signalled_ns < begun_ns)
		command->has_signalled_group = false;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_COMMAND;
	message.command = command;
	link_send(link, &message.base);
	desk->first_sent = true;
}

bool desk_answered(struct desk *desk, const Pb__Status *status)
{
	if (!desk->orders.len || desk->orders.at[0].command.id != status->command)
		return false;
	Pb__Command__Verb verb = desk->orders.at[0].command.verb;
	desk->cancelled |= verb == PB__COMMAND__VERB__CANCEL;
	status_tell(desk->orders.at, status);
	order_drop(desk, 0);
	return command_ends(verb);
}

void desk_excuse(struct desk *desk, const char *text)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	message.body_case = PB__FROM_AGENT__BODY_FAILURE;
	message.failure = pb_text(text);
	for (size_t i = desk->orders.len; i--;) {
		struct order *order = &desk->orders.at[i];
		if (order->client_fd >= 0)
			rendezvous_send(order->client_fd, &message.base, NULL);
		fd_release(&order->client_fd);
		if (order->command.verb == PB__COMMAND__VERB__STATUS)
			order_drop(desk, i);
	}
}
