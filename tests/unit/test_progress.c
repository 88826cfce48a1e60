// The tracer's view of a thread, with the kernel's counts made up.
#include <sys/mman.h>
#include <unistd.h>

#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/trace_progress.h"
#include "tests/support/unit.h"

static void counts_set(const struct progress *progress, const char *schedstat)
{
	assert_int_equal(pwrite(progress->schedstat_fd, schedstat, strlen(schedstat), 0),
			 strlen(schedstat));
}

static void a_thread_that_only_seemed_to_sleep_is_found_running(void **unused)
{
	(void)unused;
	struct progress own = { (uint32_t)getpid(), (uint32_t)getpid(), -1,
				memfd_create("schedstat", MFD_CLOEXEC) };
	counts_set(&own, "1000 0 5");
	progress_read_time(&own);
	own.stat.state = 'S';
	assert_false(progress_is_running(&own, 1));
	counts_set(&own, "9000 0 5");
	assert_true(progress_is_running(&own, 2));
	progress_deinit(&own);
}

static void a_sleep_is_known_only_if_nothing_came_between(void **unused)
{
	(void)unused;
	uint64_t start_ns = clock_now_ns();
	struct progress own = { (uint32_t)getpid(), (uint32_t)getpid(), -1,
				memfd_create("schedstat", MFD_CLOEXEC) };
	own.turns = 5;
	own.asleep_ns = 1;
	counts_set(&own, "1000 0 6");
	assert_int_equal(progress_asleep_since(&own), 1);
	own.asleep_ns = 1;
	counts_set(&own, "2000 0 8");
	assert_true(progress_asleep_since(&own) >= start_ns);
	own.asleep_ns = 1;
	counts_set(&own, "3000 0 9");
	progress_read_time(&own); // as when a pause ends
	counts_set(&own, "4000 0 10");
	assert_true(progress_asleep_since(&own) >= start_ns);
	progress_deinit(&own);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_that_only_seemed_to_sleep_is_found_running),
		cmocka_unit_test(a_sleep_is_known_only_if_nothing_came_between),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
