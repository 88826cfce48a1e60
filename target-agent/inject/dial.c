#include "target-agent/inject/dial.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#define PATIENCE_S 5

// A program's timer may interrupt any call that waits.
#define RETRIED(call) \
	({ \
		long result_; \
		do \
			result_ = (call); \
		while (result_ < 0 && errno == EINTR); \
		result_; \
	})

// Stacks go to nobody but the program's own user.
static bool agent_reach(int fd, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval patience = { PATIENCE_S, 0 };
	struct ucred peer;
	socklen_t peer_bytes = sizeof(peer);
	size_t len = strnlen(name, sizeof(address.sun_path) - 1);
	memcpy(address.sun_path + 1, name, len);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return RETRIED(connect(fd, (struct sockaddr *)&address,
			       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + len))) ==
		       0 &&
	       getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) == 0 &&
	       peer.uid == getuid();
}

static int descriptor_receive(int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .bytes = { 0 } };
	struct iovec data = { &(char){ 0 }, 1 };
	struct msghdr packet = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	int received = -1;
	if (RETRIED(recvmsg(fd, &packet, MSG_CMSG_CLOEXEC)) > 0 &&
	    control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&received, CMSG_DATA(&control.header), sizeof(received));
	return received;
}

struct inlet_memory *inlet_dial(void)
{
	const char *name = getenv(INLET_VARIABLE);
	SCOPED_FD int fd = name ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) : -1;
	SCOPED_FD int memory_fd = fd >= 0 && agent_reach(fd, name) ? descriptor_receive(fd) : -1;
	void *memory = memory_fd < 0 ? MAP_FAILED
				     : mmap(NULL, sizeof(struct inlet_memory),
					    PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
	return memory == MAP_FAILED ? NULL : memory;
}
