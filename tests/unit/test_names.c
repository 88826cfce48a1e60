// Names: from symbols, for people, and from the command line.
#include "host/base/text.h"
#include "host/binary/demangle.h"
#include "host/binary/jit_map.h"
#include "host/binary/kallsyms.h"
#include "host/replay/runtimes.h"
#include "host/transport/target.h"
#include "proto/jitdump.h"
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
		{ "main.cold", "main", "main" },
		{ "main.cold.0", "main", "main" },
		{ "_ZN3app3runEi.warm", "app::run", "app::run(int)" },
		{ "parse.org.0", "parse", "parse" },
		{ "parse.__part.2", "parse", "parse" },
		{ "parse.coldest", "parse.coldest", "parse.coldest" },
		{ "__sea_MOD_wave._omp_fn.0", "sea::wave._omp_fn.0", "sea::wave._omp_fn.0" },
		{ "_Dmain", "D main", "D main" },
		{ "_DYNAMIC", "_DYNAMIC", "_DYNAMIC" },
		{ "_D4shop__T4TillTiZQi3sumMxFdZi.part.0", "shop.Till!(int).Till.sum",
		  "shop.Till!(int).Till.sum(double) const" },
		{ "_D4shop5outerFiZ5innerMFlZv", "shop.outer.inner",
		  "shop.outer(int).inner(long)" },
		{ "camlStdlib__List__rev_map_252", "Stdlib.List.rev_map", "Stdlib.List.rev_map" },
		{ "camlStdlib__List.map2_333", "Stdlib.List.map2", "Stdlib.List.map2" },
		{ "camlDune__exe__Main__a__b_89", "Main.a__b", "Main.a__b" },
		{ "camlShop.$2b$2b_273", "Shop.(++)", "Shop.(++)" },
		{ "camlShop__next$27_81", "Shop.next'", "Shop.next'" },
		{ "camlShop.entry", "Shop.entry", "Shop.entry" },
		{ "caml_apply2", "caml_apply2", "caml_apply2" },
		{ "camlZip_inflate", "camlZip_inflate", "camlZip_inflate" },
		{ "uv__io_poll", "uv__io_poll", "uv__io_poll" },
	};
	ARRAY_EACH(row, cases) {
		SCOPED(plain_name_deinit) struct plain_name name;
		plain_name_init(&name, (*row)[0], LANGUAGE_OTHER);
		assert_string_equal(name.brief, (*row)[1]);
		assert_string_equal(name.full, (*row)[2]);
	}
}

static void some_names_depend_on_their_language(void **state)
{
	(void)state;
	static const struct {
		enum language language;
		const char *symbol, *plain;
	} cases[] = {
		{ LANGUAGE_GO, "main.cold", "main.cold" },
		{ LANGUAGE_GO, "oven.warm", "oven.warm" },
		{ LANGUAGE_ADA, "_ada_harbour", "harbour" },
		{ LANGUAGE_ADA, "dock__load_ship__2.180.constprop.0", "dock.load_ship" },
		{ LANGUAGE_ADA, "dock__Oadd__3Xnn", "dock.\"+\"" },
		{ LANGUAGE_ADA, "dock__craneTKB", "dock.crane" },
		{ LANGUAGE_ADA, "dock__craneTK__B_1__lift.7", "dock.crane.lift" },
		{ LANGUAGE_ADA, "dock__gate__openN", "dock.gate.open" },
		{ LANGUAGE_ADA, "dock__gate__pass_E3b", "dock.gate.pass" },
		{ LANGUAGE_ADA, "dock___elabb", "dock'Elab_Body" },
		{ LANGUAGE_ADA, "dock__shipIP", "dock.shipIP" },
		{ LANGUAGE_ADA, "__gnat_malloc", "__gnat_malloc" },
	};
	ARRAY_EACH(row, cases) {
		SCOPED(plain_name_deinit) struct plain_name name;
		plain_name_init(&name, row->symbol, row->language);
		assert_string_equal(name.brief, row->plain);
	}
}

// Each parameter is a table from the one before to itself. The digit after Q says how far back.
static void exploding_d_name_stays_mangled(void **state)
{
	(void)state;
	for (int parameters = 2; parameters <= 60; parameters += 58) {
		SCOPED_BUF struct buf mangled = { 0 };
		SCOPED(plain_name_deinit) struct plain_name name;
		buf_put_text(&mangled, "_D1m1fFHiiHQeQg");
		for (int i = 2; i < parameters; i++)
			buf_put_text(&mangled, "HQgQi");
		buf_put_text(&mangled, "Zv");
		plain_name_init(&name, buf_text(&mangled), LANGUAGE_OTHER);
		assert_string_equal(name.full, parameters == 2 ? "m.f(int[int], int[int][int[int]])"
							       : buf_text(&mangled));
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
	plain_name_init(&name, buf_text(&mangled), LANGUAGE_OTHER);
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
	jit_map_read_perf_map(&map, cursor_over(text, sizeof(text) - 1), (struct written){ 0 });
	jit_map_finish(&map, &(uint32_t){ 0 });
	assert_string_equal(jit_map_find(&map, 0x1045, 5, &varies)->name, "new");
	assert_string_equal(jit_map_find(&map, 0x1050, 5, &varies)->name, "old code");
	assert_null(jit_map_find(&map, 0x1100, 5, &varies));
	assert_int_equal(map.unreadable, 0);
}

#define SECOND_NS UINT64_C(1000000000)

static void line_add(struct jit_map *map, const char *line, uint64_t second)
{
	jit_map_read_perf_map(map, cursor_over(line, strlen(line)),
			      (struct written){ second * SECOND_NS, second * SECOND_NS + 2 });
}

static const char *name_at(const struct jit_map *map, uint64_t address, uint64_t second)
{
	bool varies;
	const struct jit_entry *entry =
		jit_map_find(map, address, second * SECOND_NS + SECOND_NS / 2, &varies);
	return entry ? entry->name : "";
}

static void an_address_may_be_reused_any_number_of_times(void **state)
{
	(void)state;
	SCOPED(jit_map_deinit) struct jit_map map = { 0 };
	for (unsigned turn = 1; turn <= 20000; turn++) {
		SCOPED_FREE char *line = str_format("1000 %x f%u\n", 16 + turn % 7, turn);
		line_add(&map, line, turn);
	}
	jit_map_finish(&map, &(uint32_t){ 0 });
	for (unsigned turn = 1; turn <= 20000; turn += 97) {
		SCOPED_FREE char *name = str_format("f%u", turn);
		assert_string_equal(name_at(&map, 0x1008, turn), name);
	}
}

static void a_child_has_what_its_parent_had_at_the_fork(void **state)
{
	(void)state;
	SCOPED(jit_map_deinit) struct jit_map parent = { 0 };
	SCOPED(jit_map_deinit)
	struct jit_map child = { .parent = &parent, .forked_ns = 5 * SECOND_NS };
	uint32_t entries = 0;
	line_add(&parent, "1000 10 before\n", 1);
	line_add(&parent, "1000 10 after\n", 6);
	line_add(&child, "1000 10 own\n", 9);
	jit_map_finish(&parent, &entries);
	jit_map_finish(&child, &entries);
	assert_string_equal(name_at(&parent, 0x1000, 7), "after");
	assert_string_equal(name_at(&child, 0x1000, 7), "before");
	assert_string_equal(name_at(&child, 0x1000, 9), "own");
}

static void a_map_takes_over_from_a_dump_that_has_stopped(void **state)
{
	(void)state;
	SCOPED(jit_map_deinit) struct jit_map map = { 0 };
	struct {
		uint32_t header[10], kind, bytes;
		uint64_t fields[6];
		char name[8];
	} dump = { { JITDUMP_MAGIC, 1, 40 },
		   JITDUMP_LOAD,
		   64,
		   { SECOND_NS, 0, 0, 0x1000, 16 },
		   "dumped" };
	jit_map_read_jitdump(&map, cursor_over(&dump, sizeof(dump)), (struct written){ 0 });
	line_add(&map, "1000 10 the same\n", 1);
	line_add(&map, "1000 10 later\n", 3);
	jit_map_finish(&map, &(uint32_t){ 0 });
	assert_string_equal(name_at(&map, 0x1000, 2), "dumped");
	assert_string_equal(name_at(&map, 0x1000, 3), "later");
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
		cmocka_unit_test(some_names_depend_on_their_language),
		cmocka_unit_test(exploding_d_name_stays_mangled),
		cmocka_unit_test(exploding_name_stays_mangled),
		cmocka_unit_test(text_is_safe_and_fits),
		cmocka_unit_test(targets_parse),
		cmocka_unit_test(later_lines_of_a_perf_map_win),
		cmocka_unit_test(an_address_may_be_reused_any_number_of_times),
		cmocka_unit_test(a_child_has_what_its_parent_had_at_the_fork),
		cmocka_unit_test(a_map_takes_over_from_a_dump_that_has_stopped),
		cmocka_unit_test(runtimes_are_told_from_programs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
