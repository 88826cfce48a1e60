// transfers [NAME]: makes long transfers of each kind, or of one, while an ignored signal keeps
// coming. It fails if one ends early, or if one that is short by its nature is made to go on.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define BLOCK_BYTES (8 << 20)
#define SENT_BYTES (512 << 10)
#define STEPS 16
#define STEP_BYTES (SENT_BYTES / STEPS)
#ifndef PESTER_SIGNALS
#define PESTER_SIGNALS 20000
#endif
#define PESTER_TURNS 200000
#define CHECK(condition) \
	((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

static unsigned char sent[BLOCK_BYTES], received[BLOCK_BYTES];
static int pair[2];
static pthread_t peer;

static void *slowly_read(void *unused)
{
	for (size_t at = 0; at < SENT_BYTES; at += STEP_BYTES) {
		usleep(4000);
		CHECK(recv(pair[1], received + at, STEP_BYTES, MSG_WAITALL) == STEP_BYTES);
	}
	return unused;
}

static void *slowly_write(void *unused)
{
	for (size_t at = 0; at < SENT_BYTES; at += STEP_BYTES) {
		usleep(4000);
		CHECK(write(pair[1], sent + at, STEP_BYTES) == STEP_BYTES);
	}
	return unused;
}

static void peer_start(int type, void *(*run)(void *))
{
	memset(received, 0, SENT_BYTES);
	CHECK(socketpair(AF_UNIX, type, 0, pair) == 0);
	setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){ STEP_BYTES }, sizeof(int));
	pthread_create(&peer, NULL, run, NULL);
}

static void peer_finish(void)
{
	pthread_join(peer, NULL);
	CHECK(memcmp(sent, received, SENT_BYTES) == 0);
}

static int file_make(size_t bytes)
{
	int fd = fileno(tmpfile());
	CHECK(pwrite(fd, sent, bytes, 0) == (ssize_t)bytes);
	return fd;
}

#define PIECES(block, bytes) \
	((struct iovec[]){ { block, 100001 }, { block, 0 }, { (block) + 100001, (bytes)-100001 } })

static void try_readv(void)
{
	int zero = open("/dev/zero", O_RDONLY);
	for (int i = 0; i < 4; i++) {
		received[BLOCK_BYTES - 1] = 1;
		CHECK(readv(zero, PIECES(received, BLOCK_BYTES), 3) == BLOCK_BYTES);
		CHECK(received[BLOCK_BYTES - 1] == 0);
		CHECK(pread(zero, received, BLOCK_BYTES, 0) == BLOCK_BYTES);
		CHECK(preadv(zero, PIECES(received, BLOCK_BYTES), 3, 0) == BLOCK_BYTES);
		CHECK(preadv2(zero, PIECES(received, BLOCK_BYTES), 3, -1, 0) == BLOCK_BYTES);
	}
}

static void try_pwritev2(void)
{
	peer_start(SOCK_STREAM, slowly_read);
	CHECK(pwritev2(pair[0], PIECES(sent, SENT_BYTES), 3, -1, 0) == SENT_BYTES);
	peer_finish();
}

static void try_recvmsg(void)
{
	struct msghdr message = { .msg_iov = PIECES(received, SENT_BYTES), .msg_iovlen = 3 };
	peer_start(SOCK_STREAM, slowly_write);
	CHECK(recvmsg(pair[0], &message, MSG_WAITALL) == SENT_BYTES);
	peer_finish();
}

static void try_recvfrom(void)
{
	struct sockaddr sender;
	peer_start(SOCK_STREAM, slowly_write);
	CHECK(recvfrom(pair[0], received, SENT_BYTES, MSG_WAITALL, &sender,
		       &(socklen_t){ sizeof(sender) }) == SENT_BYTES);
	peer_finish();
}

static void try_mmsg(void)
{
	struct iovec pieces[STEPS];
	struct mmsghdr messages[STEPS];
	for (int sends = 0; sends < 2; sends++) {
		for (size_t i = 0; i < STEPS; i++) {
			pieces[i] = (struct iovec){ (sends ? sent : received) + i * STEP_BYTES,
						    STEP_BYTES };
			messages[i] =
				(struct mmsghdr){ { .msg_iov = pieces + i, .msg_iovlen = 1 } };
		}
		peer_start(SOCK_DGRAM, sends ? slowly_read : slowly_write);
		CHECK((sends ? sendmmsg(pair[0], messages, STEPS, 0)
			     : recvmmsg(pair[0], messages, STEPS, 0, NULL)) == STEPS);
		peer_finish();
	}
}

// It is asked for more than there is.
static void try_sendfile(void)
{
	off_t offset = 0;
	peer_start(SOCK_STREAM, slowly_read);
	CHECK(sendfile(pair[0], file_make(SENT_BYTES), &offset, BLOCK_BYTES) == SENT_BYTES);
	CHECK(offset == SENT_BYTES);
	peer_finish();
}

// It is asked for more than there is, and the pipe stays open.
static void try_splice(void)
{
	int ends[2];
	CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, SENT_BYTES) >= SENT_BYTES);
	CHECK(write(ends[1], sent, SENT_BYTES) == SENT_BYTES);
	peer_start(SOCK_STREAM, slowly_read);
	CHECK(splice(ends[0], NULL, pair[0], NULL, BLOCK_BYTES, 0) == SENT_BYTES);
	peer_finish();
}

static void try_copy_file_range(void)
{
	int from = file_make(BLOCK_BYTES);
	int to = file_make(0);
	for (int i = 0; i < 4; i++)
		CHECK(copy_file_range(from, &(loff_t){ 0 }, to, &(loff_t){ 0 }, BLOCK_BYTES, 0) ==
		      BLOCK_BYTES);
	CHECK(read(to, received, BLOCK_BYTES) == BLOCK_BYTES);
	CHECK(memcmp(sent, received, BLOCK_BYTES) == 0);
}

// Going on with the copies would block for good, and with the write would raise SIGXFSZ.
static void try_short(void)
{
	int ends[2];
	int file = file_make(BLOCK_BYTES);
	CHECK(pipe(ends) == 0);
	for (int i = 0; i < 300; i++) {
		ssize_t moved = i % 2 ? sendfile(ends[1], file, &(off_t){ 0 }, BLOCK_BYTES)
				      : splice(file, &(loff_t){ 0 }, ends[1], NULL, BLOCK_BYTES, 0);
		CHECK(moved > 0 && read(ends[0], received, BLOCK_BYTES) == moved);
	}
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ BLOCK_BYTES - 1, BLOCK_BYTES - 1 });
	for (int i = 0; i < 8; i++)
		CHECK(lseek(file, 0, SEEK_SET) == 0 &&
		      write(file, sent, BLOCK_BYTES) == BLOCK_BYTES - 1);
}

static void *pester(void *unused)
{
	for (unsigned seed = 1, i = 0; i < PESTER_SIGNALS; i++) {
		syscall(SYS_tgkill, getpid(), getpid(), SIGWINCH);
		for (volatile int turns = rand_r(&seed) % PESTER_TURNS; turns;)
			turns = turns - 1;
	}
	return slowly_write(unused);
}

// The kernel itself restarts a call that has moved nothing. A signal may come just after that.
static void try_restart(void)
{
	peer_start(SOCK_STREAM, pester);
	CHECK(recv(pair[0], received, SENT_BYTES, MSG_WAITALL) == SENT_BYTES);
	peer_finish();
}

// To the main thread: a signal that wakes one thread and is taken by another leaves the tracer no
// stop at which to mend the first one's call.
static void signals_start(void)
{
	pid_t parent = getpid();
	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (syscall(SYS_tgkill, parent, parent, SIGWINCH) == 0)
		usleep(1000);
	_exit(0);
}

#define KIND(name) #name, try_##name

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ KIND(readv) },   { KIND(pwritev2) }, { KIND(recvmsg) }, { KIND(recvfrom) },
		{ KIND(mmsg) },	   { KIND(sendfile) }, { KIND(splice) },  { KIND(copy_file_range) },
		{ KIND(restart) }, { KIND(short) },
	};
	for (size_t i = 0; i < BLOCK_BYTES; i++)
		sent[i] = (unsigned char)(i + (i >> 8) + (i >> 16));
	signals_start();
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (argc > 1 && strcmp(argv[1], kinds[i].name) != 0)
			continue;
		kinds[i].run();
		printf("%s is right\n", kinds[i].name);
	}
	return 0;
}
