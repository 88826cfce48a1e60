#include <fcntl.h>

#include "target-agent/trace_descriptor.h"
#include "tests/support/unit.h"

// O_PATH takes no permission, and does nothing to the device.
static bool fills_buffers(const char *path)
{
	SCOPED_FD int fd = open(path, O_PATH | O_CLOEXEC);
	assert_true(fd >= 0);
	return descriptor_fills_buffers(getpid(), fd);
}

static void only_endless_devices_fill_buffers(void **state)
{
	(void)state;
	assert_true(fills_buffers("/dev/zero"));
	assert_true(fills_buffers("/dev/urandom"));
	assert_false(fills_buffers("/proc/self/stat"));
}

static void kernel_log_gives_one_record(void **state)
{
	(void)state;
	if (access("/dev/kmsg", F_OK) != 0) {
		print_message("this machine has no /dev/kmsg\n");
		skip();
	}
	assert_false(fills_buffers("/dev/kmsg"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_endless_devices_fill_buffers),
		cmocka_unit_test(kernel_log_gives_one_record),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
