// Lists of targets, host files, and the measuring of clocks.
#include <math.h>

#include "host/session/clock_gauge.h"
#include "host/transport/host_file.h"
#include "sonde/clock.h"
#include "tests/support/unit.h"

static void list_expect(const struct target_list *list, struct err *err, const char *expected)
{
	SCOPED_BUF struct buf joined = { 0 };
	for (size_t i = 0; i < list->texts.len; i++)
		buf_format(&joined, "%s%s", i ? " " : "", list->texts.at[i]);
	assert_string_equal(err ? err->message : buf_text(&joined), expected);
	err_destroy(err);
}

static void lists_expand(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "a, b,,A", "a b" },
		{ "n[08-10,7]", "n08 n09 n10 n7" },
		{ "n[9-11]", "n9 n10 n11" },
		{ "r[1-2]n[0-1]-ib,x", "r1n0-ib r1n1-ib r2n0-ib r2n1-ib x" },
		{ "ssh:me@n[1,2]:2222", "ssh:me@n1:2222 ssh:me@n2:2222" },
		{ "h:[2201-2202],ssh://h:2201", "h:2201 h:2202" },
		{ "10.0.0.[1-2]", "10.0.0.1 10.0.0.2" },
		{ "[::1]:22,me@[fe80::1%eth0],[10.0.0.1]:2",
		  "[::1]:22 me@[fe80::1%eth0] [10.0.0.1]:2" },
		{ "[fd00::[1,2]]:22,b", "[fd00::1]:22 [fd00::2]:22 b" },
		{ "mic-native:[0-1],mic0", "mic-native:0 mic-native:1" },
		{ "exec:run a,b [1-2]", "exec:run a,b [1-2]" },
	};
	ARRAY_EACH(row, cases) {
		SCOPED(target_list_deinit) struct target_list list = { 0 };
		list_expect(&list, target_list_add(&list, (*row)[0]), (*row)[1]);
	}
	assert_false(target_is_list("[::1]:22") || target_is_list("shell:ssh -J a,b c"));
}

static void host_files_read_as_written(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "\xef\xbb\xbf# rack\r\n\r\n  a  # first\r\nb\xc2\xa0\r\na\r\n", "a b" },
		{ "a\rb\r", "a b" },
		{ "a slots=4 max_slots=8\nb slots = 4\nc\tcpu= 2", "a b c" },
		{ "a port=2200 user=me\n::1 port=2", "ssh:me@a:2200 ssh:[::1]:2" },
		{ "a:4\na:128\nb:2:ifhn=b-ib\nc:2 binding=user:0,1", "a b c" },
		{ "a:22\nb:2222\nssh:c:4\nme@d:4\nfd00::4", "a:22 b:2222 ssh:c:4 me@d:4 fd00::4" },
		{ "a 4 all.q@a UNDEFINED\nb 4 c 4", "a b c" },
		{ "a b, \"c\";d\nn[1, 2]:4", "a b c d n1 n2" },
		{ "10.0.0.1 a a.lab\n10.0.0.2 10.0.0.3", "10.0.0.1 10.0.0.2 10.0.0.3" },
		{ "[web]\na\n[db:children]\n[::1]\n[fe80::1]", "a [::1] [fe80::1]" },
		{ "exec:run #1, 2\nlocal", "exec:run #1, 2 local" },
	};
	ARRAY_EACH(row, cases) {
		SCOPED(target_list_deinit) struct target_list list = { 0 };
		struct cursor bytes = cursor_over((*row)[0], strlen((*row)[0]));
		list_expect(&list, host_file_parse(&list, "hosts", bytes), (*row)[1]);
	}
}

static void a_bad_line_is_named(void **state)
{
	(void)state;
	static const char text[] = "\xfe\xff\0a\0\r\0\n\0\n\0-\0v";
	SCOPED(target_list_deinit) struct target_list list = { 0 };
	SCOPED(err_release)
	struct err *err = host_file_parse(&list, "hosts", cursor_over(text, sizeof(text) - 1));
	assert_true(err && str_starts(err->message, "hosts, line 3: '-v' names no host"));
}

// Both ways of the link have delays of their own, with a long tail.
static void the_true_clock_is_within_the_bound(void **state)
{
	(void)state;
	uint64_t seed = 9;
	for (int round = 0; round < 200; round++) {
		SCOPED(clock_gauge_deinit) struct clock_gauge gauge = { 0 };
		uint64_t host_ns = 1000 * NS_PER_S;
		uint64_t target_ns = random_below(&seed, 1000000 * NS_PER_S);
		double rate =
			round % 10 ? 1 + ((double)random_below(&seed, 800) - 400) * 1e-6 : 0.5;
		uint64_t probes = 8 + random_below(&seed, round % 2 ? 20 : 5000);
		uint64_t least_ns = 1 + random_below(&seed, 2 * NS_PER_MS);
		uint64_t at_ns = 0;
		for (uint64_t i = 0; i < probes; i++) {
			uint64_t asked_ns = at_ns + (i < 8 ? 0 : 250 * NS_PER_MS);
			uint64_t read_ns =
				asked_ns + least_ns +
				(random_below(&seed, 50 * NS_PER_MS) >> random_below(&seed, 16));
			at_ns = read_ns +
				(random_below(&seed, 50 * NS_PER_MS) >> random_below(&seed, 16));
			clock_gauge_add(&gauge, host_ns + asked_ns,
					target_ns + (uint64_t)((double)read_ns * rate),
					host_ns + at_ns);
		}
		struct clock_fit fit = clock_gauge_fit(&gauge, 0);
		for (size_t i = 0; i < gauge.probes.len && (rate > 0.9 || probes > 100); i++) {
			uint64_t read_ns = gauge.probes.at[i].target_ns;
			double truth_ns = (double)(read_ns - target_ns) / rate;
			double found_ns =
				(double)(int64_t)(clock_fit_apply(&fit, read_ns) - host_ns);
			assert_true(fabs(found_ns - truth_ns) <= (double)fit.error_ns + 10);
		}
		assert_true(gauge.probes.len <= 1024);
		assert_true(probes < 1000 || fit.error_ns < 2 * least_ns + 100 * NS_PER_US);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_expand),
		cmocka_unit_test(host_files_read_as_written),
		cmocka_unit_test(a_bad_line_is_named),
		cmocka_unit_test(the_true_clock_is_within_the_bound),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
