// One thread names itself once, as it starts. Another works and sleeps under one name, and then
// under a second. A child process runs under the program's name, and then as the given command.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

KEPT static void serve(void)
{
	SPIN_FOR(0.3);
}

KEPT static void parse(void)
{
	SPIN_FOR(0.2);
	nanosleep(&(struct timespec){ 0, 100000000 }, NULL);
}

KEPT static void render(void)
{
	SPIN_FOR(0.1);
	nanosleep(&(struct timespec){ 0, 200000000 }, NULL);
}

KEPT static void prepare(void)
{
	SPIN_FOR(0.1);
}

static void *server(void *unused)
{
	pthread_setname_np(pthread_self(), "server");
	serve();
	return unused;
}

static void *pool(void *unused)
{
	pthread_setname_np(pthread_self(), "parser");
	parse();
	pthread_setname_np(pthread_self(), "renderer");
	render();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];
	if (argc > 1 && fork() == 0) {
		prepare();
		execv(argv[1], argv + 1);
		return 1;
	}
	pthread_create(&threads[0], NULL, server, NULL);
	pthread_create(&threads[1], NULL, pool, NULL);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	wait(NULL);
	return 0;
}
