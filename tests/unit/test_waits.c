// From switches and looks, as the agent gives them, to the profile's waits.
#include "host/profile/builder.h"
#include "host/replay/waits.h"
#include "proto/extra.h"
#include "tests/support/unit.h"

#define PID 100
#define THREADS 20
#define ROUNDS 200
#define SHARED_LOCK 0x8000

struct scene {
	struct stream stream;
	struct builder builder;
	struct modules modules;
	struct switch_vec items;
	uint32_t thread;
	uint64_t now_us;
};

static int scene_create(void **state)
{
	struct scene *scene = *state = MEM_NEW(struct scene);
	*scene = (struct scene){ .modules = { .stream = &scene->stream,
					      .builder = &scene->builder } };
	builder_init(&scene->builder);
	return 0;
}

static int scene_destroy(void **state)
{
	struct scene *scene = *state;
	modules_deinit(&scene->modules);
	builder_deinit(&scene->builder);
	free(scene);
	return 0;
}

static uint32_t stack_of(struct scene *scene, const char *function)
{
	const struct builder *in = &scene->builder;
	for (uint32_t stack = 1; stack < in->stack_parent.len; stack++)
		if (str_eq(builder_function_name(in, builder_leaf_function(in, stack)), function))
			return stack;
	return builder_stack(&scene->builder, 0,
			     modules_marker(&scene->modules, function, "program", FUNCTION_PLAIN));
}

static void item_add(struct scene *scene, uint64_t after_us, struct switch_item item)
{
	item.time_us = scene->now_us + after_us;
	item.thread = scene->thread;
	waits_add(&scene->items, &scene->builder, item);
}

static void thread_begin(struct scene *scene, uint32_t number)
{
	scene->thread = builder_thread(&scene->builder, PID, PID + 1 + number, "name", "program");
	scene->now_us = 0;
	item_add(scene, 0, (struct switch_item){ .event = EXTRA_SWITCH_IN });
}

// The look, if it has an event, begins 10 us into the wait.
static void wait_add(struct scene *scene, uint64_t us, struct switch_item look)
{
	item_add(scene, 5, (struct switch_item){ .event = EXTRA_BLOCKED });
	if (look.event)
		item_add(scene, 15, look);
	if (look.event == EXTRA_WOKEN_STACK)
		item_add(scene, 15, (struct switch_item){ .event = EXTRA_AWAKE });
	item_add(scene, 5 + us, (struct switch_item){ .event = EXTRA_SWITCH_IN });
	scene->now_us += 5 + us;
}

static struct switch_item asleep(struct scene *scene, const char *function, uint64_t lock)
{
	return (struct switch_item){ .event = EXTRA_SLEEPER_STACK,
				     .stack = stack_of(scene, function),
				     .address = lock };
}

static void scene_settle(struct scene *scene)
{
	waits_settle(&scene->items, &scene->modules, &(struct wait_tally){ 0 });
}

// The number of waits in a function, or for a lock, of that name.
static size_t waits_count(const struct scene *scene, const char *name)
{
	const struct builder *in = &scene->builder;
	size_t count = 0;
	for (size_t i = 0; i < in->hit_stack.len; i++) {
		uint32_t function = builder_leaf_function(in, in->hit_stack.at[i]);
		count += str_eq(builder_function_name(in, function), name) ||
			 str_eq(builder_text(in, in->hit_object.at[i]), name);
	}
	return count;
}

// Both get a look in every tenth round, but every other copy of the deep stack ends too late.
static void a_look_that_had_the_registers_in_time_is_a_sample(void **state)
{
	struct scene *scene = *state;
	struct switch_item none = { 0 };
	struct switch_item shallow = asleep(scene, "shallow", 0);
	struct switch_item deep = asleep(scene, "deep", 0);
	struct switch_item torn = asleep(scene, "torn", 0);
	shallow.place = 1;
	deep.place = torn.place = 2;
	torn.span_us = 50;
	torn.place_span_us = 5;
	struct switch_item late = torn;
	late.place_span_us = 45;
	thread_begin(scene, 0);
	wait_add(scene, 41, none);
	for (int i = 0; i < ROUNDS; i++) {
		wait_add(scene, 40, i % 10 == 0 ? shallow : i % 10 == 5 ? late : none);
		wait_add(scene, 40, i % 10 ? none : i % 20 ? torn : deep);
	}
	scene_settle(scene);
	assert_in_range(waits_count(scene, "deep"), ROUNDS * 0.95, ROUNDS * 1.05);
	assert_int_equal(waits_count(scene, "torn"), 0);
}

// Every other worker gets one look at a short wait. The last thread does another job.
static void workers_share_their_samples_with_each_other_only(void **state)
{
	struct scene *scene = *state;
	for (uint32_t thread = 0; thread <= THREADS; thread++) {
		thread_begin(scene, thread);
		for (int i = 0; i < ROUNDS; i++) {
			wait_add(scene, 5000,
				 asleep(scene, thread < THREADS ? "idle" : "other", 0));
			wait_add(scene, 40,
				 thread % 2 && !i ? asleep(scene, "short", 0)
						  : (struct switch_item){ 0 });
		}
	}
	scene_settle(scene);
	assert_int_equal(waits_count(scene, "short"), THREADS * ROUNDS);
	assert_int_equal(waits_count(scene, STACK_NOT_SEEN), ROUNDS);
}

// Only the first two workers are ever found asleep, and the others in the run queue.
static void woken_workers_settle(struct scene *scene, uint64_t lock_step)
{
	for (uint32_t thread = 0; thread < THREADS; thread++) {
		struct switch_item woken = { .event = EXTRA_WOKEN_STACK,
					     .stack = stack_of(scene, "take") };
		thread_begin(scene, thread);
		for (int i = 0; i < ROUNDS; i++)
			wait_add(scene, 500,
				 thread < 2
					 ? asleep(scene, "take", SHARED_LOCK + thread * lock_step)
					 : woken);
	}
	scene_settle(scene);
	assert_int_equal(waits_count(scene, "take"), THREADS * ROUNDS);
}

static void a_lock_that_workers_share_is_that_of_the_others_too(void **state)
{
	woken_workers_settle(*state, 0);
	assert_int_equal(waits_count(*state, "futex 0x8000"), THREADS * ROUNDS);
}

static void a_lock_of_one_worker_is_no_other_workers(void **state)
{
	woken_workers_settle(*state, 64);
	assert_int_equal(waits_count(*state, "futex 0x8000"), ROUNDS);
	assert_int_equal(waits_count(*state, "futex [lock not seen]"), (THREADS - 2) * ROUNDS);
}

static void a_stack_is_recognized_from_a_later_threads_sleep(void **state)
{
	struct scene *scene = *state;
	thread_begin(scene, 0);
	wait_add(scene, 4000,
		 (struct switch_item){ .event = EXTRA_WOKEN_STACK,
				       .stack = stack_of(scene, "take") });
	thread_begin(scene, 1);
	wait_add(scene, 100, asleep(scene, "take", 0));
	scene_settle(scene);
	assert_int_equal(waits_count(scene, "take"), 2);
}

#define SCENE_TEST(name) cmocka_unit_test_setup_teardown(name, scene_create, scene_destroy)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_look_that_had_the_registers_in_time_is_a_sample),
		SCENE_TEST(workers_share_their_samples_with_each_other_only),
		SCENE_TEST(a_lock_that_workers_share_is_that_of_the_others_too),
		SCENE_TEST(a_lock_of_one_worker_is_no_other_workers),
		SCENE_TEST(a_stack_is_recognized_from_a_later_threads_sleep),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
