// The agent: a static program that sonde places on a target. Nobody runs it by hand.
#include <signal.h>
#include <sys/wait.h>

#include "proto/link.h"
#include "proto/workload.h"
#include "sonde/digest.h"
#include "target-agent/login.h"
#include "target-agent/server.h"
#include "target-agent/sudo.h"
#include "target-agent/workload.h"

#define SERIES_PATIENCE_MS (600 * 1000)

// serve [SURVEY] [series] [sudo] [for UID NAME]
struct service {
	unsigned survey;
	bool series, sudo;
	const char *owner, *login; // set under sudo
};

void mem_exhausted(void)
{
	fputs("sonde-agent: out of memory\n", stderr);
	_exit(1);
}

// Proves that the file is whole, and that its folder lets it run.
static int print_own_digest(const char *path)
{
	struct stat status;
	struct digest digest;
	SCOPED_FD int fd = io_open_regular(path, &status);
	if (fd < 0 || !digest_file(fd, (uint64_t)status.st_size, &digest))
		return 1;
	puts(digest_text(&digest).text);
	return 0;
}

static struct service service_parse(char *const *words)
{
	struct service service = { .survey = *words ? (unsigned)strtoul(*words, NULL, 10) : 0 };
	for (; *words && !str_eq(*words, "for"); words++) {
		service.series |= str_eq(*words, "series");
		service.sudo |= str_eq(*words, "sudo");
	}
	if (words[0] && words[1] && words[2]) {
		service.owner = words[1];
		service.login = words[2];
	}
	return service;
}

static bool host_wants_another(void)
{
	char answer = 0;
	return io_write_all(STDOUT_FILENO, "\n" LINK_NEXT "\n", strlen("\n" LINK_NEXT "\n")) &&
	       poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1,
		    SERIES_PATIENCE_MS) > 0 &&
	       read(STDIN_FILENO, &answer, 1) == 1 && answer == '\n';
}

// One login, and a fresh agent for each conversation. It returns in each of those.
static void series_fork(void)
{
	signal(SIGCHLD, SIG_DFL);
	pid_t pid;
	while ((pid = fork()) > 0) {
		waitpid(pid, NULL, 0);
		if (!host_wants_another())
			_exit(0);
	}
}

static int serve(char **argv)
{
	struct service service = service_parse(argv + 2);
	SCOPED_FREE char *resolved = realpath(argv[0], NULL);
	if (resolved)
		argv[0] = resolved;
	if (service.login) {
		SCOPED(err_release)
		struct err *err =
			login_adopt((uid_t)strtoul(service.owner, NULL, 10), service.login);
		if (err) {
			dprintf(STDOUT_FILENO, "\n" LINK_SUDO_REFUSED "%s\n", err->message);
			return 1;
		}
	} else if (service.sudo && geteuid() != 0) {
		sudo_run(argv);
		return 0;
	}
	if (service.series)
		series_fork();
	server_run(argv[0], service.survey);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 2 && str_eq(argv[1], "digest"))
		return print_own_digest(argv[0]);
	if (argc == 2 && str_eq(argv[1], WORKLOAD_ARGUMENT))
		return workload_run();
	if (argc >= 2 && str_eq(argv[1], "serve"))
		return serve(argv);
	fputs("sonde-agent: 'sonde collect' starts this program by itself; it is safe to delete\n",
	      stderr);
	return 2;
}
