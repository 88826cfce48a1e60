// privileged HOW PATH: starts PATH in that way, with signals and descriptors worth inheriting.
// With other arguments it prints what it was started with, and last whether it is traced.
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static char *arguments[40] = { "another name", "", "two words", "last" };
static char *environment[] = { "FIXED=1", "EMPTY=", "no equals sign", "FIXED=2", NULL };
static char *path;

static void status_print(const char *const *labels)
{
	char line[256];
	FILE *status = fopen("/proc/self/status", "r");
	while (fgets(line, sizeof(line), status))
		for (const char *const *label = labels; *label; label++)
			if (strncmp(line, *label, strlen(*label)) == 0)
				fputs(line, stdout);
	fclose(status);
}

static int show(char **argv)
{
	status_print((const char *[]){ "Name", "Uid", "Gid", "CapPrm", "CapEff", NULL });
	printf("secure %lu, dumpable %d\n", getauxval(AT_SECURE), prctl(PR_GET_DUMPABLE));
	for (; *argv; argv++)
		printf("argument %.40s\n", *argv);
	if (getenv("FIXED")) {
		status_print((const char *[]){ "SigPnd", "ShdPnd", "SigBlk", "SigIgn", NULL });
		for (char **variable = environ; *variable; variable++)
			printf("variable %s\n", *variable);
		for (int fd = 0; fd < 64; fd++)
			if (fcntl(fd, F_GETFD) >= 0)
				printf("descriptor %d\n", fd);
	}
	printf("path %s\n", (const char *)getauxval(AT_EXECFN));
	status_print((const char *[]){ "TracerPid", NULL });
	return 7;
}

static void *become(void *unused)
{
	raise(SIGUSR1);
	kill(getpid(), SIGUSR2);
	execve(path, arguments, environment);
	perror(path);
	_exit(1);
	return unused;
}

static void heritage_set(void)
{
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	for (int number = 1; number < 32; number++)
		signal(number, number == SIGHUP ? SIG_IGN : SIG_DFL);
	for (int fd = 3; fd < 64; fd++)
		close(fd);
	dup2(STDOUT_FILENO, 9);
	open("/dev/null", O_RDONLY | O_CLOEXEC);
}

// A set-user-id exec lowers the stack limit, so these fit only once.
static void arguments_swell(void)
{
	static char filler[100000];
	memset(filler, 'x', sizeof(filler) - 1);
	for (int i = 4; i < 30; i++)
		arguments[i] = filler;
	setrlimit(RLIMIT_STACK, &(struct rlimit){ 32 << 20, 32 << 20 });
}

// Each is stopped and continued at another moment of its start.
static int start_under_job_control(void)
{
	int status = 0;
	for (int round = 0; round < 60; round++) {
		pid_t child = fork();
		if (!child)
			become(NULL);
		usleep((useconds_t)round * 50);
		kill(child, SIGSTOP);
		waitpid(child, &status, WUNTRACED);
		if (!WIFSTOPPED(status))
			continue;
		usleep(15000);
		if (waitpid(child, &status, WNOHANG))
			return puts("it ran on"), 1;
		kill(child, SIGCONT);
		waitpid(child, &status, 0);
	}
	return WEXITSTATUS(status);
}

// Its vector is out of a tracer's sight.
static int read_while_closed(void)
{
	static char block[8 << 20];
	int zero = open("/dev/zero", O_RDONLY);
	prctl(PR_SET_DUMPABLE, 0);
	for (double until = thread_seconds() + 0.5; thread_seconds() < until;)
		if (readv(zero, &(struct iovec){ block, sizeof(block) }, 1) != sizeof(block))
			return 1;
	return 0;
}

#define IS(name) (strcmp(how, name) == 0)

int main(int argc, char **argv)
{
	if (argc != 3)
		return show(argv);
	const char *how = argv[1];
	pthread_t thread;
	pid_t child = 0;
	int status;
	path = argv[2];
	heritage_set();
	if (IS("closed"))
		return read_while_closed();
	if (IS("job-control"))
		return start_under_job_control();
	if (IS("swollen"))
		arguments_swell();
	if (IS("weakened")) // root puts down its capabilities
		syscall(SYS_capset, (unsigned[]){ _LINUX_CAPABILITY_VERSION_3, 0 },
			(unsigned[6]){ 0 });
	if (IS("exec") || IS("swollen") || IS("weakened") || (IS("fork") && !(child = fork())))
		become(NULL);
	// NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork)
	if (IS("vfork") && !(child = vfork()))
		_exit(execve(path, arguments, environment));
	if (IS("posix_spawn"))
		posix_spawn(&child, path, NULL, NULL, arguments, environment);
	if (IS("thread") && pthread_create(&thread, NULL, become, NULL) == 0)
		pause();
	if (IS("fexecve") || IS("fexecve-kept") || IS("deleted")) {
		int fd = open(path, O_PATH | (IS("fexecve-kept") ? 0 : O_CLOEXEC));
		if (IS("deleted"))
			unlink(path);
		fexecve(fd, arguments, environment);
	}
	if (IS("execveat"))
		syscall(SYS_execveat, open(dirname(strdup(path)), O_PATH | O_CLOEXEC),
			basename(path), arguments, environment, 0);
	if (!child || waitpid(child, &status, 0) != child)
		return perror(how), 1;
	return WEXITSTATUS(status);
}
