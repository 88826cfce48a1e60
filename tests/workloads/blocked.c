// blocked MODE: stays in one system call, or busy, while the tracer comes and goes. SIGWINCH, which
// it ignores, makes the tracer take the call over. It prints what the call gave.
//   write, recv   move a block through a socket, whose other end goes on at SIGUSR1
//   wait          waits in epoll_wait for SIGTERM, again and again
//   count         counts real-time signals on busy threads, until SIGTERM
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define BLOCK_BYTES (2 << 20)
#define FIRST_BYTES 1000

static unsigned char sent[BLOCK_BYTES], received[BLOCK_BYTES];
static int pair[2];
static sigset_t go;
static volatile sig_atomic_t terms;
static int counted;

static void *other_end_run(void *writes)
{
	int signal;
	if (writes)
		send(pair[1], sent, FIRST_BYTES, 0);
	sigwait(&go, &signal);
	if (writes)
		send(pair[1], sent + FIRST_BYTES, BLOCK_BYTES - FIRST_BYTES, 0);
	else
		recv(pair[1], received, BLOCK_BYTES, MSG_WAITALL);
	return NULL;
}

static void transfer(int receives)
{
	pthread_t other_end;
	for (size_t i = 0; i < BLOCK_BYTES; i++)
		sent[i] = (unsigned char)(i + (i >> 8) + (i >> 16));
	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	pthread_create(&other_end, NULL, other_end_run, receives ? "" : NULL);
	puts("ready");
	ssize_t moved = receives ? recv(pair[0], received, BLOCK_BYTES, MSG_WAITALL)
				 : write(pair[0], sent, BLOCK_BYTES);
	if (moved == BLOCK_BYTES)
		pthread_join(other_end, NULL);
	printf("%s, %d SIGTERM\n",
	       moved != BLOCK_BYTES		     ? "short"
	       : memcmp(sent, received, BLOCK_BYTES) ? "garbled"
						     : "whole",
	       terms);
}

static void wait_for_signals(void)
{
	struct epoll_event event;
	int poller = epoll_create1(0);
	puts("ready");
	for (;;) {
		int result = epoll_wait(poller, &event, 1, 1000000);
		printf("%s, %d SIGTERM\n", result < 0 && errno == EINTR ? "EINTR" : "other", terms);
	}
}

static void *spin(void *unused)
{
	while (!terms)
		;
	return unused;
}

static void count(void)
{
	pthread_t other;
	pthread_create(&other, NULL, spin, NULL);
	puts("ready");
	spin(NULL);
	pthread_join(other, NULL);
	printf("%d counted, %d SIGTERM\n", counted, terms);
}

static void handler(int signal)
{
	if (signal == SIGTERM)
		terms++;
	else
		__atomic_add_fetch(&counted, 1, __ATOMIC_RELAXED);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = handler }, NULL);
	sigaction(40, &(struct sigaction){ .sa_handler = handler }, NULL);
	if (argc != 2)
		return 2;
	if (strcmp(argv[1], "wait") == 0)
		wait_for_signals();
	else if (strcmp(argv[1], "count") == 0)
		count();
	else
		transfer(strcmp(argv[1], "recv") == 0);
	return 0;
}
