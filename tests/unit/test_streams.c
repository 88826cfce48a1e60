// Lists of ranks and hosts, writers that join one result at once, and the merge of builds.
#include <sys/wait.h>

#include "host/profile/merge.h"
#include "host/result/ranges.h"
#include "tests/support/unit.h"

#define WRITERS 12

static void numbers_read_back_as_written(void **state)
{
	(void)state;
	uint64_t seed = 5;
	for (int round = 0; round < 300; round++) {
		struct u32_vec given = { 0 };
		struct u32_vec read = { 0 };
		SCOPED_BUF struct buf text = { 0 };
		for (uint64_t count = 1 + random_below(&seed, 60); count--;)
			VEC_PUSH(&given, (uint32_t)random_below(&seed, 80));
		size_t distinct = ranges_put_numbers(&text, &given, SIZE_MAX);
		assert_true(ranges_parse(buf_text(&text), 80, &read));
		assert_int_equal(read.len, distinct);
		assert_memory_equal(read.at, given.at, distinct * sizeof(*read.at));
		VEC_FREE(&given);
		VEC_FREE(&read);
	}
}

static void bad_lists_give_nothing(void **state)
{
	(void)state;
	static const char *const lists[] = {
		"", "1,", "-1", "3-2", "1-", "1 2", "4294967297", "a"
	};
	ARRAY_EACH(list, lists) {
		struct u32_vec read = { 0 };
		assert_false(ranges_parse(*list, 100, &read));
		assert_int_equal(read.len, 0);
	}
}

static void hosts_are_written_briefly(void **state)
{
	(void)state;
	static const struct {
		const char *hosts, *text;
		size_t most;
	} cases[] = {
		{ "n03 n01 n02 n01 n10 gate", "gate,n[01-03,10]", 9 },
		{ "n9 n10 n011 n", "n,n[9-10,011]", 9 },
		{ "a1.x a2.x a3.y 10.0.0.2 10.0.0.3", "10.0.0.[2-3],a[1-2].x,a3.y", 9 },
		{ "n1 n3 n5 n7 z", "n[1,3] and 3 more", 2 },
	};
	ARRAY_EACH(row, cases) {
		SCOPED(str_vec_deinit) struct str_vec hosts = { 0 };
		SCOPED_BUF struct buf text = { 0 };
		str_vec_split(&hosts, row->hosts, " ");
		ranges_put_hosts(&text, (const char *const *)hosts.at, hosts.len, row->most);
		assert_string_equal(buf_text(&text), row->text);
	}
}

static struct err *join(struct result *result, const char *pattern, const char *job, uint32_t rank)
{
	SCOPED_JSON json_t *meta = json_pack("{s:s}", "job", job);
	return result_join(result, pattern, "hs", meta, rank);
}

// Two jobs start at one moment, and neither knows a number for its folder.
static void jobs_get_a_folder_each(void **state)
{
	(void)state;
	char top[] = "/tmp/sonde-join-XXXXXX";
	int gate[2] = { -1, -1 };
	assert_true(mkdtemp(top) && pipe(gate) == 0);
	SCOPED_FREE char *pattern = str_format("%s/r@@@{at}", top);
	for (uint32_t i = 0; i < WRITERS; i++) {
		if (fork())
			continue;
		close(gate[1]);
		_exit(read(gate[0], &(char){ 0 }, 1) != 0 ||
		      join(&(struct result){ 0 }, pattern, i % 2 ? "odd" : "even", i));
	}
	close(gate[0]);
	close(gate[1]);
	for (int status; wait(&status) > 0;)
		assert_int_equal(status, 0);
	for (int number = 0; number < 2; number++) {
		SCOPED_FREE char *dir = str_format("%s/r00%dhs", top, number);
		SCOPED(result_close) struct result whole = { 0 };
		SCOPED(result_close) struct result late = { 0 };
		struct u32_vec streams = { 0 };
		assert_null(result_open(&whole, dir));
		const char *job = json_get_text(whole.meta, "job");
		result_streams(&whole, &streams);
		assert_int_equal(streams.len, WRITERS / 2);
		for (size_t i = 0; i < streams.len; i++)
			assert_int_equal(streams.at[i], 2 * i + str_eq(job, "odd"));
		SCOPED(err_release) struct err *other = join(&late, dir, "later", WRITERS);
		SCOPED(err_release) struct err *again = join(&late, dir, job, str_eq(job, "odd"));
		assert_true(other && again);
		VEC_FREE(&streams);
		result_discard(&whole);
		rmdir(dir); // which of the writers made it is not known
	}
	assert_int_equal(rmdir(top), 0);
}

struct made {
	const char *stored, *name, *file;
	uint64_t start;
};

// Each function has a sample. It ends with one that has no name.
static void part_add(struct merger *merger, const struct made *functions)
{
	SCOPED(builder_deinit) struct builder builder;
	SCOPED(profile_deinit) struct profile part;
	SCOPED_BUF struct buf packed = { 0 };
	SCOPED_JSON json_t *summary = json_object();
	builder_init(&builder);
	for (const struct made *made = functions; made->name; made++) {
		if (made == functions || !str_eq(made->stored, made[-1].stored))
			builder_module(&builder, "app", made->stored, made->stored);
		uint32_t function = builder_function(
			&builder, &(struct function_info){ made->name, made->name, made->file,
							   (uint32_t)builder.module_name.len - 1,
							   .start = made->start });
		uint32_t location = builder_location(&builder, function, NULL, 0, made->start, 0);
		builder_sample(&builder, builder_stack(&builder, 0, location),
			       builder_thread(&builder, 1, 1, "app", "app"), 0, 0, 1);
	}
	builder_drain(&builder, summary, &packed);
	assert_true(profile_adopt(&part, &packed));
	merger_add(merger, &part);
	builder_stream(merger->builder, &(struct stream_info){ "host" });
}

static void functions_are_one_across_builds(void **state)
{
	(void)state;
	SCOPED(builder_deinit) struct builder builder;
	SCOPED(merger_deinit) struct merger merger = { &builder };
	builder_init(&builder);
	part_add(&merger, (struct made[]){ { "x86", "main", "/a/main.c", 16 },
					   { "x86", "init", "/a/one.c", 32 },
					   { "x86", "func@0x30", NULL, 48 },
					   { "x86", "bare", NULL, 64 },
					   { 0 } });
	part_add(&merger, (struct made[]){ { "arm", "init", "/b/two.c", 32 },
					   { "arm", "init", "/b/one.c", 80 },
					   { "arm", "func@0x30", NULL, 48 },
					   { "arm", "main", NULL, 96 },
					   { 0 } });
	// Another function of that name in a known build, and a second binary of that name.
	part_add(&merger, (struct made[]){ { "other", "main", NULL, 16 },
					   { "x86", "bare", NULL, 112 },
					   { "x86", "func@0x30", NULL, 48 },
					   { 0 } });
	merger_finish(&merger, (double[3]){ 0 });
	static const uint32_t functions[] = { 1, 2, 3, 4, 5, 2, 6, 1, 7, 8, 3 };
	static const uint32_t builds[] = { 1, 1, 1, 1, 2, 2, 2, 2, 3, 1, 1 };
	assert_int_equal(builder.sample_stack.len, ARRAY_LEN(functions));
	for (size_t i = 0; i < builder.sample_stack.len && i < ARRAY_LEN(functions); i++) {
		uint32_t location = builder.stack_location.at[builder.sample_stack.at[i]];
		assert_int_equal(builder.location_function.at[location], functions[i]);
		assert_int_equal(builder.location_module.at[location], builds[i]);
		assert_int_equal(builder.function_module.at[functions[i]], builds[i] == 3 ? 3 : 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_read_back_as_written),
		cmocka_unit_test(bad_lists_give_nothing),
		cmocka_unit_test(hosts_are_written_briefly),
		cmocka_unit_test(jobs_get_a_folder_each),
		cmocka_unit_test(functions_are_one_across_builds),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
