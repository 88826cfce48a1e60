// Spends a quarter of its time each in itself, a thread, a forked child, and the program `split`.
//   family SPLIT
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define QUARTER_S 0.4

KEPT void in_parent(void)
{
	SPIN_FOR(QUARTER_S);
}

KEPT void in_fork(void)
{
	SPIN_FOR(QUARTER_S);
}

KEPT void *in_thread(void *unused)
{
	SPIN_FOR(QUARTER_S / 2);
	pthread_setname_np(pthread_self(), "renamed");
	SPIN_FOR(QUARTER_S / 2);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	if (argc != 2)
		return 2;
	if (fork() == 0) {
		in_fork();
		_exit(0);
	}
	if (fork() == 0)
		return execl(argv[1], argv[1], "0.4", NULL);
	pthread_create(&thread, NULL, in_thread, NULL);
	in_parent();
	pthread_join(thread, NULL);
	while (wait(NULL) > 0)
		;
	return 0;
}
