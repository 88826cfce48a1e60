// Encodings and groups for the machines of tests/machines.
#include <inttypes.h>
#include <linux/perf_event.h>

#include "host/analysis/analysis.h"
#include "host/pmu/event_list.h"
#include "host/pmu/event_names.h"
#include "proto/message.h"
#include "tests/support/machine.h"
#include "tests/support/unit.h"

#define WATCHDOG FACTS_SYSCTL "nmi_watchdog "
#define AS_USER "probe.kernel denied\nprobe.cpu_wide denied\n"

// With what the vendors say of their general counters, by the first and the second kind of core.
static const struct known {
	const char *name;
	unsigned counters[2];
	bool watchdog;
} machines[] = {
	{ "skylake", { 8 } },
	{ "cooperlake", { 4 }, true },
	{ "icelake", { 8 }, true },
	{ "sapphirerapids", { 8 }, true },
	{ "alderlake", { 8, 6 }, true },
	{ "zen3", { 6 }, true },
	{ "zen4", { 6 }, true },
	{ "zen5", { 6 } },
	{ "neoverse-n1", { 6 } },
	{ "neoverse-v1", { 6 } },
	{ "neoverse-n2-r0p0", { 6 } },
	{ "neoverse-n2", { 6 } },
	{ "neoverse-v2", { 6 } },
};

static struct err *plan_make(const struct analysis *analysis, struct facts facts,
			     struct knobs knobs, Pb__Plan *plan)
{
	SCOPED(str_vec_deinit) struct str_vec notes = { 0 };
	return analysis->plan(facts, &knobs, plan, &notes);
}

// As in " cpu{4:3c 4:c0} software{1:2} ", with config1 after a slash.
static char *plan_text(const Pb__Plan *plan)
{
	struct buf text = { 0 };
	for (size_t i = 0; i < plan->n_groups; i++) {
		const Pb__Group *group = plan->groups[i];
		buf_format(&text, " %s%s%s{", group->pmu.data, group->has_cpus ? "@" : "",
			   group->has_cpus ? (const char *)group->cpus.data : "");
		for (size_t j = 0; j < group->n_events; j++)
			buf_format(&text, " %u:%" PRIx64 "%s%.0" PRIx64, group->events[j]->type,
				   group->events[j]->config, group->events[j]->config1 ? "/" : "",
				   group->events[j]->config1);
		buf_put_text(&text, " }");
	}
	buf_put_text(&text, " ");
	return buf_take_text(&text);
}

static void assert_has(const char *text, const char *pieces, bool expected)
{
	SCOPED(str_vec_deinit) struct str_vec list = { 0 };
	str_vec_split(&list, pieces, ",");
	for (size_t i = 0; i < list.len; i++) {
		SCOPED_FREE char *piece = str_format(" %s ", list.at[i]);
		if ((strstr(text, piece) != NULL) != expected)
			fail_msg("'%s' is%s in%s", piece, expected ? " not" : "", text);
	}
}

static void plans_have_the_vendors_encodings(void **unused)
{
	(void)unused;
#define SKYLAKE \
	"4:3c,4:c0,4:19c,4:400019c,4:10e,4:2c2,4:4c2,4:c5,4:10401c3,4:40004a3,4:140014a3,4:40a6," \
	"4:2a6,4:4a6"
#define LEVEL_TWO "4:8400 4:8500 4:8600 4:8700 4:8000 4:8100 4:8200 4:8300 }"
#define ZEN "4:76,4:1000001a0,4:100001ea0,4:1000060a0,4:c1,4:7aa,4:c3,4:a2d6,4:2d6"
#define NEOVERSE "8:11,8:8,8:10,8:3a,8:3b,8:3d,8:3e,8:3f"
	static const struct {
		const struct analysis *analysis;
		const char *machine, *changes, *present, *absent;
	} rows[] = {
		{ &analysis_uarch, "skylake", "", SKYLAKE ",4:10d", "4:20010d,4:23c" },
		{ &analysis_uarch, "cooperlake", "", SKYLAKE ",4:20010d,4:23c,4:13c", "4:10d" },
		{ &analysis_uarch, "cooperlake", AS_USER, "4:10d,4:23c", "4:20010d" },
		{ &analysis_uarch, "icelake", "",
		  "cpu{ 4:400 4:8000 4:8100 4:8200 4:8300 },4:100d,4:104010d", "4:10ad" },
		{ &analysis_snapshot, "icelake", FACTS_PMUS "cpu/events/topdown-retiring\n",
		  "4:2a4,4:19c,4:2c2", "4:8000" },
		{ &analysis_uarch, "sapphirerapids", "", "cpu{ 4:400 " LEVEL_TWO ",4:10ad",
		  "4:100d" },
		{ &analysis_uarch, "alderlake", "",
		  "cpu_core@0-15{ 4:400 " LEVEL_TWO ",4:10ad,cpu_atom@16-23{ "
		  "10:3c,10:71,10:74,10:c2,10:7271,10:8d71,10:473,10:373,10:174",
		  "10:400" },
		{ &analysis_uarch, "zen4", "", ZEN ",4:1060001a0,4:96", "" },
		{ &analysis_uarch, "zen5", "", ZEN ",4:1080001a0,4:19f", "4:1060001a0" },
		{ &analysis_uarch, "zen3", "", "4:76,4:c0,4:c2,4:c3,0:7", "4:1000001a0,0:8" },
		{ &analysis_uarch, "neoverse-v1", "", NEOVERSE, "" },
		{ &analysis_uarch, "neoverse-n2", "", NEOVERSE, "" },
		{ &analysis_uarch, "neoverse-v2", "", NEOVERSE, "" },
		{ &analysis_uarch, "neoverse-n1", "", "8:11,8:23,8:24", "8:3f" },
		{ &analysis_snapshot, "skylake", "/proc/cpuinfo vendor_id : Other\n",
		  "0:0,0:1,0:4,0:5,1:2,1:3", "4:19c" },
		{ &analysis_snapshot, "skylake", AS_USER, "1:2", "1:3" },
		{ &analysis_hpc, "cooperlake", "", "4:1c7,4:80c7,12:304 12:c04 },17:304 17:c04 }",
		  "" },
		{ &analysis_hpc, "cooperlake", AS_USER, "4:1c7", "12:304" },
		{ &analysis_memory, "sapphirerapids", "", "cpu{ 4:8203 4:1cd/3 },4:e12", "4:e08" },
		{ &analysis_memory, "icelake", "",
		  "cpu{ 4:1cd/3 },4:8d1,4:20d1,4:e08,13:f04 13:3004", "" },
		{ &analysis_memory, "icelake", FACTS_PMUS "cpu/caps/max_precise 0\n", "4:8d1",
		  "4:1cd/3" },
		{ &analysis_memory, "zen4", "", "ibs_op{ 11:80000 },13:10a 13:20a", "" },
	};
	ARRAY_EACH(row, rows) {
		SAVED_MACHINE(saved, row->machine, row->changes);
		SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
		assert_null(plan_make(row->analysis, saved.facts, (struct knobs){ 0 }, &plan));
		SCOPED_FREE char *text = plan_text(&plan);
		assert_has(text, row->present, true);
		assert_has(text, row->absent, false);
	}
}

// But for the events of fixed counters, for which it has codes of its own.
static void libpfm_agrees_with_the_tables(void **unused)
{
	(void)unused;
	size_t compared = 0;
	ARRAY_EACH(known, machines) {
		SAVED_MACHINE(saved, known->name, "");
		const struct pmu *pmu = &saved.machine.pmus.at[0];
		struct definitions rows = { 0 };
		family_events(pmu->family, &rows);
		for (size_t i = 0; i < rows.len; i++) {
			struct event ours;
			struct event theirs;
			if (!strchr(rows.at[i]->text, '=') ||
			    !event_from_library(pmu, rows.at[i]->event, &theirs) ||
			    !(theirs.config & 0xff) || str_eq(rows.at[i]->symbol, "instructions"))
				continue;
			assert_null(event_from_definition(&saved.machine, pmu, rows.at[i], &ours));
			if (ours.config != theirs.config)
				fail_msg("%s on %s: %" PRIx64 " and %" PRIx64, rows.at[i]->event,
					 known->name, ours.config, theirs.config);
			compared++;
		}
		VEC_FREE(&rows);
	}
	if (!compared)
		skip(); // this host's libpfm4 has no tables of x86
}

// Counts what a group needs by the vendors' rules, and not by the planner's tables.
static void group_check(const struct known *known, const struct machine *machine,
			const Pb__Group *group)
{
	const struct pmu *pmu = machine_pmu(machine, (const char *)group->pmu.data);
	bool intel = machine->id.vendor == VENDOR_INTEL;
	bool amd = machine->id.vendor == VENDOR_AMD;
	bool fixed[3] = { 0 };
	unsigned general = 0;
	unsigned first_four = 0;
	if (!pmu || pmu->kind != PMU_CORE) {
		assert_in_range(group->n_events, 1, pmu && pmu->kind == PMU_UNCORE ? 4 : 1);
		return;
	}
	for (size_t i = 0; i < group->n_events; i++) {
		const Pb__Event *event = group->events[i];
		bool raw = event->type == pmu->type;
		uint64_t generic = event->type == PERF_TYPE_HARDWARE ? (uint32_t)event->config : 99;
		uint64_t config = raw ? event->config : 0xffff;
		assert_true(raw ||
			    event->config >> 32 == (machine->core_kinds > 1 ? pmu->type : 0));
		if (intel && (config == 0x400 || (config & 0xf8ff) == 0x8000)) {
			assert_true(group->events[0]->config == 0x400 && !event->period &&
				    group->unsplittable);
			continue;
		}
		int own = generic == 0 || config == (intel ? 0x3c : 0x11) ||
					  (intel && config == 0x200)
				  ? (amd ? -1 : 1)
			  : intel && (generic == 1 || config == 0xc0 || config == 0x100) ? 0
			  : intel && (generic == 9 || config == 0x300)			 ? 2
											 : -1;
		if (own >= 0 && !fixed[own]) {
			fixed[own] = true;
			continue;
		}
		assert_int_not_equal(own, 2);
		general += amd && (config & 0xf000000ff) == 3 ? 2 : 1;
		first_four += intel && !str_eq(pmu->name, "cpu_atom") && (config & 0xfc) == 0xd0;
	}
	assert_in_range(general, 0, known->counters[pmu - machine->pmus.at] - known->watchdog);
	assert_in_range(first_four, 0, 4);
}

static void groups_check(const struct known *known, const struct machine *machine,
			 const Pb__Plan *plan)
{
	for (size_t i = 0; i < plan->n_groups; i++)
		group_check(known, machine, plan->groups[i]);
}

static void no_group_of_an_analysis_exceeds_its_counters(void **unused)
{
	(void)unused;
	const struct analysis *const analyses[] = { &analysis_snapshot, &analysis_uarch,
						    &analysis_hpc, &analysis_memory };
	ARRAY_EACH(known, machines) {
		SAVED_MACHINE(saved, known->name, "");
		ARRAY_EACH(analysis, analyses) {
			SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
			assert_null(plan_make(*analysis, saved.facts, (struct knobs){ 0 }, &plan));
			assert_true(plan.n_groups > 0);
			groups_check(known, &saved.machine, &plan);
		}
	}
}

static size_t times_planned(const Pb__Plan *plan, const struct event *event)
{
	size_t times = 0;
	for (size_t i = 0; i < plan->n_groups; i++)
		for (size_t j = 0; j < plan->groups[i]->n_events; j++)
			times += str_eq((const char *)plan->groups[i]->events[j]->name.data,
					event->name) &&
				 (!event->pmu || str_eq((const char *)plan->groups[i]->pmu.data,
							event->pmu->name));
	return times;
}

static void random_lists_check(const struct known *known, uint64_t *seed)
{
	SAVED_MACHINE(saved, known->name, known->watchdog ? WATCHDOG "1" : WATCHDOG "0");
	SCOPED(str_vec_deinit) struct str_vec lines = { 0 };
	event_names_describe(&saved.machine, &lines);
	for (int round = 0; round < 25; round++) {
		SCOPED_BUF struct buf list = { 0 };
		SCOPED(events_deinit) struct events events = { 0 };
		SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
		buf_put_text(&list, "cycles");
		// The events with rules of their own come early in the list.
		for (uint64_t left = random_below(seed, 40); left; left--) {
			const char *line = lines.at[random_below(
				seed, left % 2 ? lines.len : MIN(lines.len, 90))];
			if (*line == ' ')
				buf_format(&list, ",%s%s", line + 2,
					   random_below(seed, 4) ? "" : ":k");
		}
		SCOPED(err_release)
		struct err *err = event_list_read(&saved.machine, buf_text(&list), 1, &events);
		if (err)
			fail_msg("%s: %s", known->name, err->message);
		assert_null(planner_pack(&saved.machine, &events, &plan));
		groups_check(known, &saved.machine, &plan);
		for (size_t i = 0; i < events.len; i++)
			assert_int_equal(times_planned(&plan, &events.at[i]), 1);
	}
}

static void no_group_of_any_list_exceeds_its_counters(void **unused)
{
	(void)unused;
	uint64_t seed = 7;
	ARRAY_EACH(known, machines) {
		struct known other = *known;
		other.watchdog = !other.watchdog;
		random_lists_check(known, &seed);
		random_lists_check(&other, &seed);
	}
}

static void lists_are_read_or_refused_with_a_remedy(void **unused)
{
	(void)unused;
	static const struct {
		const char *machine, *changes, *list, *expected;
	} rows[] = {
		{ "skylake", "", "cpu/event=0xa3,umask=4,cmask=4/,r01c2:u cs",
		  "cpu{ 4:40004a3 4:1c2 } software{ 1:3 }" },
		{ "skylake", "", "cpu_clk_unhalted.ref_tsc:sa=2400000,LLC-load-misses",
		  "cpu{ 4:300 3:10002 }" },
		{ "skylake", "", "cpu/mem-loads,ldlat=30/", "cpu{ 4:1cd/1e }" },
		{ "skylake", "tracepoints a:b 7\ntracepoints sched:sched_switch 316",
		  "sched:sched_switch:sa=2", "tracepoint{ 2:13c }" },
		{ "icelake", "", "topdown-be-bound,topdown-retiring",
		  "cpu{ 4:400 4:8300 4:8000 }" },
		{ "icelake", "", "uncore_imc/cas_count_read/",
		  "uncore_imc_0@0{ 12:f04 } uncore_imc_1@0{ 13:f04 }" },
		{ "alderlake", "", "cycles",
		  "cpu_core@0-15{ 0:400000000 } cpu_atom@16-23{ 0:a00000000 }" },
		{ "alderlake", "", "cpu_atom/event=0x71/k", "cpu_atom@16-23{ 10:71 }" },
		{ "zen4", "", "cpu/event=0x1a0,umask=1/", "cpu{ 4:1000001a0 }" },
		{ "zen4", FACTS_PMUS "cpu/format/event\n", "cpu/event=0x1a0/",
		  "cpu{ 4:1000000a0 }" },
		{ "neoverse-v2", "", "armv8_pmuv3/l1d_cache_refill/,STALL_SLOT", "{ 8:3 8:3f }" },
		{ "skylake", "", "instrutions", "did you mean 'instructions'" },
		{ "skylake", "", "UOPS_ISUED.ANY", "did you mean 'UOPS_ISSUED.ANY'" },
		{ "skylake", "", "cpu/evnt=1/", "did you mean 'event'" },
		{ "skylake", "", "cpi/event=1/", "did you mean 'cpu'" },
		{ "skylake", "", "cpu/event=0x100/", "has only 8 bits" },
		{ "skylake", "", "cpu/event=-1/", "give a number" },
		{ "skylake", "", "cpu/event=1", "is no event" },
		{ "skylake", "", "cycles:sa=0", "a period cannot be '0'" },
		{ "skylake", "", "cycles:sa=5", "give :sa=100 or more" },
		{ "skylake", "", "cpu/event=0x3c,period=5/", "give :sa=100 or more" },
		{ "skylake", "", "cycles:P", "cpu{ 0:0 }" },
		{ "skylake", "", "cs:u", "leave out its :u" },
		{ "skylake", "", "{cycles,instructions}", "no groups in braces" },
		{ "skylake", "", "cycles/period=1000/", "cycles:sa=PERIOD" },
		{ "skylake", "", "cycles:pdir", "cannot have ':pdir'" },
		{ "zen3", "", "bus-cycles", "has no bus-cycles for this CPU" },
		{ "icelake", "probe.cycles unsupported\ntracepoints a:b 7", "zzzzzz:yyyyyy",
		  "unknown event" },
		{ "skylake", "", ",", "names no event" },
		{ "skylake", "", "sched:sched_switch", "mount -t tracefs" },
		{ "icelake", "", "topdown-retiring:sa=1000", "takes no samples" },
		{ "icelake", AS_USER, "cs", "perf_event_paranoid=1" },
		{ "icelake", AS_USER, "cas_count_read", "perf_event_paranoid=0" },
		{ "icelake", "probe.cycles unsupported", "cycles", "offers no PMU" },
	};
	ARRAY_EACH(row, rows) {
		SAVED_MACHINE(saved, row->machine, row->changes);
		SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
		SCOPED(err_release)
		struct err *err = plan_make(&analysis_runsa, saved.facts,
					    (struct knobs){ .event_list = row->list }, &plan);
		SCOPED_FREE char *text = err ? str_dup(err->message) : plan_text(&plan);
		if (!strstr(text, row->expected))
			fail_msg("%s gave: %s", row->list, text);
	}
}

static void a_summary_takes_no_samples(void **unused)
{
	(void)unused;
	SAVED_MACHINE(saved, "skylake", "");
	SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
	struct knobs knobs = { .event_list = "cycles:sa=1000,faults", .counts_only = true };
	assert_null(plan_make(&analysis_runsa, saved.facts, knobs, &plan));
	assert_int_equal(plan.n_groups, 2);
	assert_false(plan.groups[0]->events[0]->period || plan.groups[1]->events[0]->period);
}

static void cycles_are_sampled_on_each_kind_of_core(void **unused)
{
	(void)unused;
	SAVED_MACHINE(saved, "alderlake", "");
	SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
	assert_null(plan_make(&analysis_hotspots, saved.facts,
			      (struct knobs){ .sampler = PB__SAMPLER__SAMPLER_HW }, &plan));
	assert_int_equal(plan.sampler, PB__SAMPLER__SAMPLER_HW);
	assert_int_equal(plan.n_clocks, 2);
	assert_int_equal(plan.clocks[1]->events[0]->config, UINT64_C(10) << 32);
	assert_string_equal((const char *)plan.clocks[1]->cpus.data, "16-23");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plans_have_the_vendors_encodings),
		cmocka_unit_test(libpfm_agrees_with_the_tables),
		cmocka_unit_test(no_group_of_an_analysis_exceeds_its_counters),
		cmocka_unit_test(no_group_of_any_list_exceeds_its_counters),
		cmocka_unit_test(lists_are_read_or_refused_with_a_remedy),
		cmocka_unit_test(a_summary_takes_no_samples),
		cmocka_unit_test(cycles_are_sampled_on_each_kind_of_core),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
