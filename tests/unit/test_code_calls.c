// What the code reader says about calls, asked of this program's own code.
#include <dlfcn.h>

#include "host/unwind/code_calls.h"
#include "tests/support/unit.h"

__attribute__((noinline)) static void *return_address(void)
{
	return __builtin_return_address(0);
}

static void questions_ask(struct code_reader *reader, uint64_t address)
{
	uint64_t target;
	assert_true(code_call_before(reader, address, &target));
	assert_int_equal(code_call_fit_within((struct call_end){ reader, target }, target),
			 CALL_CERTAIN);
	assert_int_not_equal(
		code_call_fit_within((struct call_end){ reader, address, true }, target),
		CALL_CERTAIN);
	assert_int_not_equal(code_call_fit_across(reader, target, false), CALL_CERTAIN);
	assert_false(code_function_never_returns(reader, address));
	code_call_may_repeat(reader, address);
}

// Each segment of a run asks them, and a file has only so many steps.
static void questions_cost_steps_only_once(void **state)
{
	(void)state;
	SCOPED(binary_close) struct binary binary = { 0 };
	SCOPED(code_reader_deinit) struct code_reader reader;
	void *pointer = return_address();
	Dl_info self;
	assert_true(dladdr(pointer, &self));
	assert_null(binary_open(&binary, "/proc/self/exe", NULL));
	uint64_t address =
		(uintptr_t)pointer - (uintptr_t)self.dli_fbase + binary.file.loads.at->p_vaddr;
	code_reader_init(&reader, &binary);
	questions_ask(&reader, address);
	uint64_t steps_left = reader.steps_left;
	questions_ask(&reader, address);
	assert_int_equal(reader.steps_left, steps_left);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(questions_cost_steps_only_once) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
