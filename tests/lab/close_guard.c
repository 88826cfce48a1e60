// Stands in for close() in the sanitized programs. Closing a descriptor twice, or the 0 of a struct
// that was never opened, only fails when another thread has just been given that number. Here it
// fails every time.
#include <errno.h>
#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <unistd.h>

int real_close(int fd) __asm__("__real_close");
int guarded_close(int fd) __asm__("__wrap_close");

int guarded_close(int fd)
{
	// What sonde opens itself is closed on exec, and may be 0 where stdin was given up.
	int is_stdin = fd == STDIN_FILENO && fcntl(fd, F_GETFD) == 0;
	int closed = real_close(fd);
	if (is_stdin || (fd >= 0 && closed != 0 && errno == EBADF)) {
		dprintf(STDERR_FILENO, "descriptor %d is closed by code that does not own it\n",
			fd);
		__sanitizer_print_stack_trace();
		_exit(99); // as the tests have the sanitizers exit
	}
	return closed;
}
