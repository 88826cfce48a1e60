// Makes the system calls that a ptrace stop would disturb, from busy threads, and fails if any
// answers otherwise than it would untraced.
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define BLOCK_BYTES (4 << 20)
#define BLOCKS 24
#define MESSAGE_BYTES 30000
#define CHECK(condition) \
	((condition) ? (void)0 : (perror(#condition), printf("line %d\n", __LINE__), exit(1)))

static unsigned char sent[BLOCK_BYTES], received[BLOCK_BYTES];
static volatile sig_atomic_t handled;

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *receive(void *fd)
{
	for (int i = 0; i < BLOCKS; i++) {
		CHECK(recv(*(int *)fd, received, BLOCK_BYTES, MSG_WAITALL) == BLOCK_BYTES);
		CHECK(memcmp(sent, received, BLOCK_BYTES) == 0);
	}
	return NULL;
}

static void reads_are_whole(void)
{
	int zero = open("/dev/zero", O_RDONLY);
	for (int i = 0; i < BLOCKS; i++)
		CHECK(read(zero, sent, BLOCK_BYTES) == BLOCK_BYTES);
	CHECK(getrandom(sent, BLOCK_BYTES, 0) == BLOCK_BYTES);
}

// The first sends to the second.
static void pair_connect(int family, int type, int pair[2])
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *named = (struct sockaddr *)&address;
	if (family == AF_UNIX) {
		CHECK(socketpair(family, type, 0, pair) == 0);
		return;
	}
	for (int i = 0; i < 2; i++)
		CHECK((pair[i] = socket(family, type, 0)) >= 0);
	CHECK(bind(pair[1], named, sizeof(address)) == 0);
	CHECK(getsockname(pair[1], named, &(socklen_t){ sizeof(address) }) == 0);
	CHECK(type != SOCK_STREAM || listen(pair[1], 1) == 0);
	CHECK(connect(pair[0], named, sizeof(address)) == 0);
	CHECK(type != SOCK_STREAM || (pair[1] = accept(pair[1], NULL, NULL)) >= 0);
}

static void transfers_are_whole(int family)
{
	int pair[2];
	pthread_t receiver;
	struct iovec parts[] = { { sent, 1000000 },
				 { sent, 0 },
				 { sent + 1000000, BLOCK_BYTES - 1000000 } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 3 };
	pair_connect(family, SOCK_STREAM, pair);
	pthread_create(&receiver, NULL, receive, pair + 1);
	for (int i = 0; i < BLOCKS; i += 4) {
		CHECK(write(pair[0], sent, BLOCK_BYTES) == BLOCK_BYTES);
		CHECK(writev(pair[0], parts, 3) == BLOCK_BYTES);
		CHECK(send(pair[0], sent, BLOCK_BYTES, 0) == BLOCK_BYTES);
		CHECK(sendmsg(pair[0], &message, 0) == BLOCK_BYTES);
	}
	pthread_join(receiver, NULL);
}

// MSG_WAITALL means nothing to these sockets, so a short answer is a whole one.
static void messages_stay_apart(int family, int type)
{
	int pair[2];
	pair_connect(family, type, pair);
	for (double until = thread_seconds() + 0.1; thread_seconds() < until;) {
		for (int i = 0; i < 2; i++)
			CHECK(send(pair[0], sent, MESSAGE_BYTES, 0) == MESSAGE_BYTES);
		for (int i = 0; i < 2; i++)
			CHECK(recv(pair[1], received, BLOCK_BYTES, MSG_WAITALL) == MESSAGE_BYTES);
	}
}

static void waits_time_out(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	for (double until = thread_seconds() + 0.15; thread_seconds() < until;)
		CHECK(sigtimedwait(&set, NULL, &(struct timespec){ 0, 1000 }) < 0 &&
		      errno == EAGAIN);
}

static void handler(int number)
{
	handled = number;
}

// A signal that is ignored neither ends a wait nor prolongs it, though it keeps coming.
static void only_handled_signals_interrupt(void)
{
	struct epoll_event event;
	int poller = epoll_create1(0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	for (int round = 0; round < 2; round++) {
		pid_t parent = getpid();
		pid_t child = fork();
		while (!child && getppid() == parent) {
			kill(parent, round ? SIGUSR1 : SIGWINCH);
			usleep(20000);
		}
		if (!child)
			_exit(0);
		double start = now();
		int result = epoll_wait(poller, &event, 1, round ? 100000 : 300);
		CHECK(round ? result < 0 && errno == EINTR && handled == SIGUSR1
			    : result == 0 && now() - start > 0.299);
		kill(child, SIGKILL);
		while (waitpid(child, NULL, 0) != child)
			;
	}
}

static void job_control_works(void)
{
	int status;
	pid_t child = fork();
	if (!child) {
		raise(SIGSTOP);
		raise(SIGTERM);
	}
	CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	usleep(50000);
	CHECK(waitpid(child, &status, WNOHANG) == 0);
	kill(child, SIGCONT);
	CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
}

int main(void)
{
	reads_are_whole();
	transfers_are_whole(AF_UNIX);
	transfers_are_whole(AF_INET);
	messages_stay_apart(AF_UNIX, SOCK_DGRAM);
	messages_stay_apart(AF_UNIX, SOCK_SEQPACKET);
	messages_stay_apart(AF_INET, SOCK_DGRAM);
	waits_time_out();
	only_handled_signals_interrupt();
	job_control_works();
	puts("undisturbed");
	return 0;
}
