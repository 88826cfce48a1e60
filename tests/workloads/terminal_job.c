// Runs a command as an interactive shell would: in the foreground of a terminal, in a process group
// of its own. It writes the command's pid to a file, and exits as a shell would report the command.
// With "lead", the command takes the place of that shell.
//   terminal_job TERMINAL PID_FILE job|lead COMMAND...
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int status;
	int terminal = argc > 4 && setsid() > 0 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1;
	if (terminal < 0)
		return 126;
	pid_t pid = argv[3][0] == 'l' ? 0 : fork();
	if (pid < 0)
		return 126;
	if (pid == 0) {
		setpgid(0, 0);
		signal(SIGTTOU, SIG_IGN);
		tcsetpgrp(terminal, getpid());
		signal(SIGTTOU, SIG_DFL);
		FILE *file = fopen(argv[2], "w");
		fprintf(file, "%d\n", getpid());
		fclose(file);
		execvp(argv[4], argv + 4);
		return 127;
	}
	for (int fd = 0; fd < 3; fd++)
		close(fd);
	waitpid(pid, &status, 0);
	signal(SIGTTOU, SIG_IGN);
	tcsetpgrp(terminal, getpid()); // its exit would hang up on what the command has left behind
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
