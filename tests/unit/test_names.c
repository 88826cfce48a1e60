// Names: from symbols, for people, and from the command line.
#include "host/base/text.h"
#include "host/binary/demangle.h"
#include "host/binary/jit_map.h"
#include "host/binary/kallsyms.h"
#include "host/replay/runtimes.h"
#include "host/transport/target.h"
#include "tests/support/unit.h"

static void symbols_read_as_written(void **state)
{
	(void)state;
	static const char *const cases[][3] = {
		{ "main", "main", "main" },
		{ "memcpy@@GLIBC_2.14", "memcpy", "memcpy" },
		{ "parse.constprop.0.isra.0", "parse", "parse" },
		{ "parse.cold", "parse", "parse" },
		{ "_ZN3app3runEi.part.0", "app::run", "app::run(int)" },
		{ "_ZN3app3runEi@plt", "app::run@plt", "app::run(int)@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write",
		  "core::fmt::write" },
		{ "_RNvCs1234_7mycrate3foo", "mycrate::foo", "mycrate::foo" },
		{ "__solver_MOD_relax", "solver::relax", "solver::relax" },
		{ "net/http.(*conn).serve", "net/http.(*conn).serve", "net/http.(*conn).serve" },
		{ "_Znot_mangled", "_Znot_mangled", "_Znot_mangled" },
	};
	ARRAY_EACH(row, cases) {
		SCOPED(plain_name_deinit) struct plain_name name;
		plain_name_init(&name, (*row)[0]);
		assert_string_equal(name.brief, (*row)[1]);
		assert_string_equal(name.full, (*row)[2]);
	}
}

// Each parameter is a pair of the one before, so the text would be terabytes.
static void exploding_name_stays_mangled(void **state)
{
	(void)state;
	SCOPED_BUF struct buf mangled = { 0 };
	buf_put_text(&mangled, "_Z1f1pIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buf_format(&mangled, "S_IS%c_S%c_E", *digit, *digit);
	SCOPED(plain_name_deinit) struct plain_name name;
	plain_name_init(&name, buf_text(&mangled));
	assert_string_equal(name.full, buf_text(&mangled));
}

static void text_is_safe_and_fits(void **state)
{
	(void)state;
	SCOPED_FREE char *safe = text_safe("é\033\n\xc2\x9b\xff\xc0\xaf\xed\xa0\x80");
	assert_string_equal(safe, "é\\x1b\\x0a\\xc2\\x9b\\xff\\xc0\\xaf\\xed\\xa0\\x80");
	for (size_t columns = 2; columns < 30; columns++) {
		SCOPED_BUF struct buf out = { 0 };
		assert_int_equal(text_put_fitted(&out, "a_rather_long_function", columns),
				 MIN(columns, 22));
		assert_int_equal(text_columns(buf_text(&out)), MIN(columns, 22));
	}
	assert_string_equal(text_count(1234567).text, "1,234,567");
	assert_string_equal(text_bytes(999960).text, "1.0 MB");
}

static void targets_parse(void **state)
{
	(void)state;
	static const struct {
		const char *text, *user, *host;
		unsigned port;
	} good[] = {
		{ "ssh:lab", "", "lab", 0 },
		{ "me@corp@lab:2222", "me@corp", "lab", 2222 },
		{ "ssh://me@[::1]:22/", "me", "::1", 22 },
		{ "ssh:fe80::1%eth0", "", "fe80::1%eth0", 0 },
	};
	static const char *const bad[] = { "ssh:",	"ssh:-F", "-l@lab",  "a b",
					   "$(id)@lab", "lab:0",  "lab:ssh", "exec: " };
	ARRAY_EACH(row, good) {
		SCOPED(target_deinit) struct target target;
		assert_null(target_parse(&target, row->text));
		assert_string_equal(target.user ? target.user : "", row->user);
		assert_string_equal(target.host, row->host);
		assert_int_equal(target.port, row->port);
	}
	ARRAY_EACH(text, bad) {
		SCOPED(target_deinit) struct target target;
		SCOPED(err_release) struct err *err = target_parse(&target, *text);
		assert_true(err && err->kind == ERR_USAGE);
	}
}

static void later_lines_of_a_perf_map_win(void **state)
{
	(void)state;
	static const char text[] = "1000 100 old code\r\n0x1040 0x10 new\n2000 10 cut off";
	SCOPED(jit_map_deinit) struct jit_map map = { 0 };
	bool varies;
	jit_map_read_perf_map(&map, cursor_over(text, sizeof(text) - 1));
	assert_string_equal(jit_map_find(&map, 0x1045, 5, &varies)->name, "new");
	assert_string_equal(jit_map_find(&map, 0x1050, 5, &varies)->name, "old code");
	assert_null(jit_map_find(&map, 0x1100, 5, &varies));
	assert_int_equal(map.unreadable, 0);
}

static void runtimes_are_told_from_programs(void **state)
{
	(void)state;
	assert_int_equal(runtime_function_kind("pthread_spin_lock", "libc.so.6"), FUNCTION_SPIN);
	assert_int_equal(runtime_function_kind("pthread_mutex_lock", "libc.so.6"),
			 FUNCTION_OVERHEAD);
	assert_int_equal(runtime_function_kind("do_wait", "libgomp.so.1.0.0"), FUNCTION_SPIN);
	assert_int_equal(runtime_function_kind("do_wait", "app"), FUNCTION_PLAIN);
}

static void kernel_addresses_of_any_length_are_read(void **state)
{
	(void)state;
	uint64_t seed = 1;
	for (int turn = 0; turn < 2000; turn++) {
		SCOPED(kallsyms_deinit) struct kallsyms table = { 0 };
		unsigned long long start = random_next(&seed) >> random_below(&seed, 64) | 1;
		SCOPED_FREE char *text =
			str_format("0000000g T damaged\n%0*llx t __alias\n%llx T name\t[part]",
				   (int)random_below(&seed, 17), start, start);
		kallsyms_parse(&table, cursor_over(text, strlen(text)));
		assert_int_equal(table.lines.len, 2);
		const struct kernel_symbol *found = kallsyms_find(&table, start);
		assert_int_equal(found->start, start);
		assert_string_equal(found->name, "name");
		assert_string_equal(found->module, "[part]");
		assert_int_equal(kallsyms_named(&table, "__alias")->start, start);
		assert_null(kallsyms_named(&table, "name"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernel_addresses_of_any_length_are_read),
		cmocka_unit_test(symbols_read_as_written),
		cmocka_unit_test(exploding_name_stays_mangled),
		cmocka_unit_test(text_is_safe_and_fits),
		cmocka_unit_test(targets_parse),
		cmocka_unit_test(later_lines_of_a_perf_map_win),
		cmocka_unit_test(runtimes_are_told_from_programs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
