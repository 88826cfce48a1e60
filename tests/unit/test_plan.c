// Plans for machines that are not at hand.
#include "host/analysis/analysis.h"
#include "proto/message.h"
#include "sonde/clock.h"
#include "tests/support/unit.h"

#define SYSCTL "/proc/sys/kernel/perf_event_"
#define CPUS "/sys/devices/system/cpu/"

struct planned {
	Pb__Plan plan;
	struct str_vec notes;
	struct err *err;
};

static void planned_deinit(struct planned *planned)
{
	str_vec_deinit(&planned->notes);
	err_destroy(planned->err);
}

// `given` is "KEY=VALUE ...", on top of an ordinary user's machine.
static struct planned plan_for(const char *given, struct knobs knobs)
{
	SCOPED(str_vec_deinit) struct str_vec settings = { 0 };
	struct planned planned = { 0 };
	Pb__Fact facts[16];
	Pb__Fact *list[16];
	str_vec_split(&settings, given, " ");
	str_vec_split(&settings,
		      "agent.arch=aarch64 agent.uid=1000 probe.timer=works probe.stack_copy=works "
		      "limit.memlock=8388608 " CPUS "online=0-3 " SYSCTL "paranoid=2",
		      " ");
	for (size_t i = 0; i < settings.len; i++) {
		size_t key_len = strcspn(settings.at[i], "=");
		facts[i] = (Pb__Fact){ .key = pb_bytes(settings.at[i], key_len),
				       .value = pb_text(settings.at[i] + key_len + 1) };
		list[i] = &facts[i];
	}
	planned.err = analysis_hotspots.plan((struct facts){ list, settings.len }, &knobs,
					     &planned.plan, &planned.notes);
	return planned;
}

static void rings_fit_what_the_kernel_will_lock(void **unused)
{
	(void)unused;
	static const struct {
		const char *facts;
		uint64_t cpus, page_bytes, lockable_kib;
		bool noted;
	} rows[] = {
		{ "", 4, 4096, 4 * 516 + 8192, false },
		{ "limit.memlock=0", 4, 4096, 4 * 516ULL, true },
		{ CPUS "online=0-383", 384, 4096, 384 * 516 + 8192, true },
		{ CPUS "present=0-7", 8, 4096, 4 * 516 + 8192, true },
		{ "agent.page_bytes=65536 limit.memlock=0 " SYSCTL "mlock_kb=576", 4, 65536,
		  4 * 576ULL, true },
	};
	ARRAY_EACH(row, rows) {
		SCOPED(planned_deinit)
		struct planned made = plan_for(row->facts, (struct knobs){ 0 });
		const Pb__Plan *plan = &made.plan;
		assert_null(made.err);
		assert_true(row->cpus * (plan->ring_bytes + plan->sideband_bytes +
					 2 * row->page_bytes) <=
			    row->lockable_kib * KIB);
		assert_true(plan->ring_bytes / (plan->stack_bytes + 8) * plan->period_ns >=
			    25 * NS_PER_MS);
		assert_int_equal(made.notes.len, row->noted);
	}
}

static void a_low_rate_limit_is_obeyed_and_stated(void **unused)
{
	(void)unused;
	SCOPED(planned_deinit)
	struct planned made = plan_for(SYSCTL "max_sample_rate=250", (struct knobs){ 0 });
	assert_true(made.plan.period_ns >= 4 * NS_PER_MS);
	assert_non_null(strstr(made.notes.at[0], "250 samples a second"));
}

static void a_high_rate_is_not_blamed_on_locked_memory(void **unused)
{
	(void)unused;
	SCOPED(planned_deinit)
	struct planned made = plan_for("agent.uid=0", (struct knobs){ .interval_ns = 10000 });
	assert_true(made.notes.len == 1 &&
		    strstr(made.notes.at[0], "raise -knob sampling-interval"));
}

static void refusals_name_what_unlocks_them(void **unused)
{
	(void)unused;
	static const struct {
		const char *facts, *remedy;
		bool system_wide;
	} rows[] = {
		{ "probe.timer=denied " SYSCTL "paranoid=3", "perf_event_paranoid=2" },
		{ "probe.timer=denied agent.uid=0 " SYSCTL "paranoid=3", "--cap-add PERFMON" },
		{ "probe.cpu_wide=denied agent.uid=0", "--cap-add PERFMON", true },
		{ "probe.timer=denied", "--cap-add PERFMON" },
		{ "probe.timer=unsupported", "CONFIG_PERF_EVENTS" },
		{ "probe.cpu_wide=denied", "perf_event_paranoid=0", true },
	};
	ARRAY_EACH(row, rows) {
		SCOPED(planned_deinit)
		struct planned made =
			plan_for(row->facts, (struct knobs){ .system_wide = row->system_wide,
							     .attached = !row->system_wide });
		assert_true(made.err && strstr(made.err->message, row->remedy));
	}
}

static void words_that_cannot_be_taken_get_a_remedy(void **unused)
{
	(void)unused;
	static const char *const rows[][2] = {
		{ "stack-size", "lacks its value" },
		{ "sampling-interval=1ms", "milliseconds" },
		{ "sampling-mode=hw,stack-size=0", "a -knob of its own" },
		{ "event-config=faults", "in one list" },
	};
	const struct analysis *analysis;
	ARRAY_EACH(row, rows) {
		SCOPED(err_release)
		struct err *err = knobs_set(&(struct knobs){ .event_list = "cs" }, (*row)[0], NULL);
		assert_true(err && strstr(err->message, (*row)[1]));
	}
	SCOPED(err_release) struct err *foreign = analysis_find("io", &analysis);
	assert_true(foreign && strstr(foreign->message, "threading"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rings_fit_what_the_kernel_will_lock),
		cmocka_unit_test(a_low_rate_limit_is_obeyed_and_stated),
		cmocka_unit_test(a_high_rate_is_not_blamed_on_locked_memory),
		cmocka_unit_test(refusals_name_what_unlocks_them),
		cmocka_unit_test(words_that_cannot_be_taken_get_a_remedy),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
