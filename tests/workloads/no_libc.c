// Built with -static -nostartfiles, so that its first system call is one that shows. It prints
// "first", and whether it has another user's id. On x86-64 it has changed its arguments before
// that.
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __i386__ // where the library's own needs a thread pointer
#define syscall(...) CALL(__VA_ARGS__, 0, 0, 0)
#define CALL(number, a, b, c, ...) \
	({ \
		long result_; \
		__asm__ volatile("int $0x80" \
				 : "=a"(result_) \
				 : "a"(number), "b"(a), "c"(b), "d"(c) \
				 : "memory"); \
		result_; \
	})
#endif

#ifdef SYS_geteuid32
#define GET_ID(which) syscall(SYS_get##which##32)
#else
#define GET_ID(which) syscall(SYS_get##which)
#endif

void _start(void)
{
	int changed_twice = 0;
#ifdef __x86_64__
	char **argv = (char **)__builtin_frame_address(0) + 2;
	changed_twice = argv[0][0] == '!';
	argv[0][0] = '!';
#endif
	syscall(SYS_write, STDOUT_FILENO, changed_twice ? "twice\n" : "first\n", 6);
	syscall(SYS_write, STDOUT_FILENO, GET_ID(euid) == GET_ID(uid) ? "plain\n" : "other\n", 6);
	syscall(SYS_exit, 0);
}
