#include "proto/rendezvous.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#define MESSAGE_MAX_BYTES 4096
#define BACKLOG 64

union descriptor_pair {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(2 * sizeof(int))];
};

static int fd_fail(int fd, int reason)
{
	close(fd);
	errno = reason;
	return -1;
}

static uid_t own_user(void)
{
	uid_t other;
	uid_t saved;
	return getresuid(&other, &other, &saved) == 0 ? saved : geteuid();
}

static int socket_open(const char *role, const char *name, bool listening)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "sonde-%s-%u-%.64s", role,
		 (unsigned)own_user(), name);
	socklen_t len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
				    strlen(address.sun_path + 1));
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -1;
	bool done = listening ? bind(fd, (struct sockaddr *)&address, len) == 0 &&
					listen(fd, BACKLOG) == 0
			      : connect(fd, (struct sockaddr *)&address, len) == 0;
	return done ? fd : fd_fail(fd, errno);
}

static int peer_check(int fd)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);
	if (fd < 0 ||
	    (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 && peer.uid == own_user()))
		return fd;
	return fd_fail(fd, EACCES);
}

int rendezvous_listen(const char *role, const char *name)
{
	return socket_open(role, name, true);
}

int rendezvous_accept(int listen_fd)
{
	return peer_check(accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

int rendezvous_connect(const char *role, const char *name)
{
	return peer_check(socket_open(role, name, false));
}

bool rendezvous_send(int fd, const ProtobufCMessage *message, const int *fds)
{
	SCOPED_BUF struct buf frame = { 0 };
	union descriptor_pair pair = { 0 };
	frame_append(&frame, message);
	struct iovec data = { frame.at, frame.len };
	struct msghdr packet = { .msg_iov = &data, .msg_iovlen = 1 };
	if (fds) {
		pair.header.cmsg_level = SOL_SOCKET;
		pair.header.cmsg_type = SCM_RIGHTS;
		pair.header.cmsg_len = CMSG_LEN(2 * sizeof(int));
		memcpy(CMSG_DATA(&pair.header), fds, 2 * sizeof(int));
		packet.msg_control = &pair;
		packet.msg_controllen = sizeof(pair);
	}
	return sendmsg(fd, &packet, MSG_NOSIGNAL) == (ssize_t)frame.len;
}

void *rendezvous_receive(int fd, struct parcel *parcel, const ProtobufCMessageDescriptor *type,
			 int *fds)
{
	uint8_t bytes[MESSAGE_MAX_BYTES];
	union descriptor_pair pair = { 0 };
	struct iovec data = { bytes, sizeof(bytes) };
	struct msghdr packet = { .msg_iov = &data, .msg_iovlen = 1 };
	if (fds) {
		fds[0] = fds[1] = -1;
		packet.msg_control = &pair;
		packet.msg_controllen = sizeof(pair);
	}
	ssize_t got = recvmsg(fd, &packet, MSG_CMSG_CLOEXEC);
	if (got >= 0 && fds && packet.msg_controllen && pair.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(&pair.header),
		       MIN(pair.header.cmsg_len - CMSG_LEN(0), 2 * sizeof(int)));
	struct frame frame;
	if (got <= 0 || frame_peek(bytes, (size_t)got, &frame) != FRAME_READY)
		return NULL;
	return parcel_unpack(parcel, type, frame.body);
}
