#include "host/fleet/dispatch.h"

#include <sys/socket.h>

#include "sonde/io.h"

static void packet_send(int fd, const struct dispatch *dispatch)
{
	size_t bytes = offsetof(struct dispatch, text) + strlen(dispatch->text) + 1;
	while (send(fd, dispatch, bytes, MSG_NOSIGNAL) < 0 && errno == EINTR)
		;
}

void dispatch_send(int fd, enum dispatch_kind kind, uint64_t number,
		   const struct standing *standing, const char *text)
{
	struct dispatch dispatch = { kind, number, standing ? *standing : (struct standing){ 0 } };
	snprintf(dispatch.text, sizeof(dispatch.text), "%s", text ? text : "");
	packet_send(fd, &dispatch);
}

void dispatch_send_stop(int fd, const struct stop_request *request)
{
	packet_send(fd, &(struct dispatch){ DISPATCH_STOP, .request = *request });
}

int dispatch_receive(int fd, struct dispatch *dispatch)
{
	ssize_t got = recv(fd, dispatch, sizeof(*dispatch), MSG_DONTWAIT);
	// If the other end left something unread, that is said once, and before its last words.
	if (got < 0 && errno == ECONNRESET)
		got = recv(fd, dispatch, sizeof(*dispatch), MSG_DONTWAIT);
	return got > 0 ? 1 : got < 0 && io_would_block() ? 0 : -1;
}
