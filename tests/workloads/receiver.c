// Says its pid, then each signal that it gets, and ends with its stdin.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void tell(int number)
{
	char line[] = { (char)('0' + number / 10), (char)('0' + number % 10), '\n' };
	if (write(STDOUT_FILENO, line, sizeof(line)) < 0)
		_exit(1);
}

int main(void)
{
	for (int number = 1; number <= SIGRTMAX; number++)
		sigaction(number, &(struct sigaction){ .sa_handler = tell, .sa_flags = SA_RESTART },
			  NULL);
	printf("%d\n", getpid());
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
