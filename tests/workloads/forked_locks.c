// A parent and its child each wait on their own futex, at one address, and print which it is.
#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int word;

int main(void)
{
	fork();
	for (int i = 0; i < 3; i++)
		syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0,
			&(struct timespec){ 0, 150000000 });
	printf("%p (pid %d)\n", (void *)&word, (int)getpid());
	wait(NULL);
	return 0;
}
