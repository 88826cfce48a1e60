// A program that leaves a record, in its working folder, of all that happens to it.
//   subject [saves] [signals-group]
// It says "ready", and works until there is a file `gate`. Then it writes more than any buffer on
// the way holds, copies its stdin to `input`, and exits with 7. With "saves" it notes each signal
// in `signals`, and after SIGINT or SIGTERM takes a while to write `saved`, and exits with 5. With
// "signals-group" it first signals its own process group.
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

#define LINES 200000
#define SAVE_STEPS 50

static int signals_fd;
static volatile sig_atomic_t asked;

static void note(int number)
{
	char line[] = { (char)('0' + number / 10), (char)('0' + number % 10), '\n' };
	if (write(signals_fd, line, sizeof(line)) < 0)
		_exit(1);
	asked |= number == SIGINT || number == SIGTERM;
}

static void file_write(const char *name, FILE *from)
{
	FILE *file = fopen(name, "w");
	for (int letter; from && (letter = getc(from)) != EOF;)
		putc(letter, file);
	fclose(file);
}

static void handlers_set(void)
{
	struct sigaction inherited;
	signals_fd = open("signals", O_WRONLY | O_CREAT | O_APPEND, 0644);
	for (int number = 1; number <= SIGRTMAX; number++)
		if (number != SIGTSTP && number != SIGPIPE &&
		    sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
			sigaction(number,
				  &(struct sigaction){ .sa_handler = note, .sa_flags = SA_RESTART },
				  NULL);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		handlers_set();
	if (argc > 2 && strcmp(argv[2], "signals-group") == 0) {
		static const int own[] = { SIGTERM, SIGINT, SIGQUIT, SIGUSR1, SIGTERM };
		for (size_t i = 0; i < sizeof(own) / sizeof(own[0]); i++) {
			kill(0, own[i]);
			usleep(20000);
		}
		asked = false;
	}
	puts("ready");
	fflush(stdout);
	while (!asked && access("gate", F_OK) != 0) {
		SPIN_FOR(0.002);
		usleep(8000);
	}
	if (asked) {
		for (int step = 0; step < SAVE_STEPS; step++)
			usleep(10000);
		file_write("saved", NULL);
		puts("saved");
		return 5;
	}
	for (int line = 0; line < LINES; line++)
		printf("%06d\n", line);
	fflush(stdout);
	fputs("all is written\n", stderr);
	file_write("written", NULL);
	file_write("input", stdin);
	return 7;
}
