// Serves its own file through FUSE, and runs and reads that copy. The server takes a signal before
// each answer, so under ptrace it cannot answer while the tracer is blocked. It needs root.
//   served serve FILE USER DELAY_MS COMMAND...
// serves any file as /var/tmp/copy, to that user alone, and runs the command as that user. It
// delays each answer to sonde.
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "work.h"

#define FILE_NODE 2

static char data[1 << 20];

// Nothing may be cached, so each question comes here.
static struct fuse_attr attributes(uint64_t node, int file)
{
	return (struct fuse_attr){ .ino = node,
				   .size = (uint64_t)lseek(file, 0, SEEK_END),
				   .mode = 0755 | (node == FILE_NODE ? S_IFREG : S_IFDIR),
				   .nlink = 1 };
}

// Gives the length of the answer in `data`, or an error.
static ssize_t answer_make(const struct fuse_in_header *request, int file)
{
	const struct fuse_read_in *part = (const void *)(request + 1);
#define ANSWER(type, ...) (*(struct type *)data = (struct type){ __VA_ARGS__ }, sizeof(struct type))
	switch (request->opcode) {
	case FUSE_INIT:
		return ANSWER(fuse_init_out, .major = 7, .minor = 23, .max_write = 4096);
	case FUSE_LOOKUP:
		return ANSWER(fuse_entry_out, FILE_NODE, .attr = attributes(FILE_NODE, file));
	case FUSE_GETATTR:
		return ANSWER(fuse_attr_out, .attr = attributes(request->nodeid, file));
	case FUSE_OPEN:
		return ANSWER(fuse_open_out, .open_flags = FOPEN_KEEP_CACHE);
	case FUSE_READ:
		return pread(file, data, part->size, (off_t)part->offset);
	case FUSE_GETXATTR:
		return -ENODATA;
	default:
		return -ENOSYS;
	}
}

static int is_sondes(const struct fuse_in_header *request)
{
	char text[32];
	snprintf(text, sizeof(text), "/proc/%u/comm", request->pid);
	int fd = open(text, O_RDONLY);
	if (fd < 0)
		return 0;
	int is = read(fd, text, sizeof(text)) > 5 && memcmp(text, "sonde", 5) == 0;
	return close(fd) == 0 && is;
}

static void serve(int device, const char *path, long delay_ms)
{
	static uint64_t request[1 << 14];
	const struct fuse_in_header *header = (const void *)request;
	int file = open(path, O_RDONLY);
	pid_t server = getpid();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (read(device, request, sizeof(request)) > 0) {
		raise(SIGWINCH);
		if (delay_ms && is_sondes(header) && fork()) // which holds up no other answer
			continue;
		int is_late = getpid() != server;
		usleep(is_late ? (useconds_t)delay_ms * 1000 : 0);
		ssize_t len = answer_make(header, file);
		size_t bytes = len < 0 ? 0 : (size_t)len;
		struct fuse_out_header out = { sizeof(out) + bytes, len < 0 ? (int)len : 0,
					       header->unique };
		writev(device, (struct iovec[]){ { &out, sizeof(out) }, { data, bytes } }, 2);
		if (is_late)
			break;
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	char options[80];
	int is_general = argc > 5;
	uid_t user = is_general ? (uid_t)strtol(argv[3], NULL, 10) : 0;
	if (argc == 2) {
		int file = open(argv[0], O_RDONLY);
		for (double until = thread_seconds() + 0.1; thread_seconds() < until;)
			if (lseek(file, 0, SEEK_SET) != 0 || read(file, data, sizeof(data)) <= 0)
				return 1;
		return puts("served") < 0;
	}
	int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=%u,group_id=%u", device,
		 user, user);
	if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
	    mount("served", "/var/tmp", "fuse", MS_NOSUID, options) != 0)
		return perror("mount"), 1;
	if (!fork())
		serve(device, is_general ? argv[2] : "/proc/self/exe",
		      is_general ? strtol(argv[4], NULL, 10) : 0);
	if (is_general && setgid(user) == 0 && setuid(user) == 0)
		execvp(argv[5], argv + 5);
	execl("/var/tmp/copy", "/var/tmp/copy", "read", NULL);
	return perror("exec"), 1;
}
