// Worked examples of each family's formulas, and counts that must give no number.
#include <math.h>

#include "host/pmu/event.h"
#include "host/pmu/formula.h"
#include "host/pmu/metrics.h"
#include "host/summary/event_counts.h"
#include "tests/support/machine.h"
#include "tests/support/unit.h"

#define ALL "cpi frequency gflops vectorization " METRICS_LEVEL_1 " " METRICS_LEVEL_2

// The context is "NAME=COUNT ...", with a space at each end.
static struct reading listed(struct gauge *gauge, struct gauge_use use)
{
	SCOPED_FREE char *name = event_name(gauge->machine, use.pmu, use.event->event);
	SCOPED_FREE char *key = str_format(" %s=", name);
	const char *found = strstr(gauge->context, key);
	return found ? (struct reading){ strtod(found + strlen(key), NULL), 1 }
		     : gauge_lack(gauge, LACK_EVENT, "no %s", name);
}

// `expected` is "TITLE=VALUE,...". A "!" after a value means flagged, and a value in words is a
// piece of the reason why there is none.
static void example_check(const char *machine, const char *counts, const char *expected)
{
	SAVED_MACHINE(saved, machine, "");
	SCOPED_FREE char *padded = str_format(" %s ", counts);
	SCOPED(gauge_deinit) struct gauge gauge = { &saved.machine, listed, padded, 0, 1e-7, 4e-7 };
	SCOPED(str_vec_deinit) struct str_vec wanted = { 0 };
	struct measures measures = { 0 };
	metrics_measure(&gauge, ALL, &measures);
	str_vec_split(&wanted, expected, ",");
	for (size_t i = 0; i < wanted.len; i++) {
		char *value = wanted.at[i];
		const char *title = strsep(&value, "=");
		struct measure found = { .reading = { .lack = LACK_FORMULA,
						      .reason = "not listed" } };
		for (size_t j = 0; j < measures.len; j++) {
			SCOPED_FREE char *own = measure_title(&measures.at[j]);
			found = str_eq(own, title) ? measures.at[j] : found;
		}
		char *end;
		double number = strtod(value, &end);
		if (found.reading.lack
			    ? end != value || !strstr(found.reading.reason, value)
			    : end == value || fabs(found.reading.value - number) > 0.006 ||
				      found.flagged != (*end == '!'))
			fail_msg("%s on %s is %g%s (%s), not %s", title, machine,
				 found.reading.value, found.flagged ? "!" : "",
				 found.reading.lack ? found.reading.reason : "", value);
	}
	VEC_FREE(&measures);
}

#define INTEL "CPU_CLK_UNHALTED.THREAD=1000 INST_RETIRED.ANY=800 "
#define CLEARS "BR_MISP_RETIRED.ALL_BRANCHES=30 MACHINE_CLEARS.COUNT=10 "
#define STALLS \
	"CYCLE_ACTIVITY.STALLS_TOTAL=400 CYCLE_ACTIVITY.STALLS_MEM_ANY=280 " \
	"EXE_ACTIVITY.BOUND_ON_STORES=20 EXE_ACTIVITY.1_PORTS_UTIL=30 " \
	"EXE_ACTIVITY.2_PORTS_UTIL=200 "
#define STARVED "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE="
#define FP "FP_ARITH_INST_RETIRED."

static void skylake(void **unused)
{
	(void)unused;
	// 4000 slots. Memory is 45% of (280 + 20) / (400 + 30 + 200/4 + 20).
	example_check(
		"skylake",
		INTEL CLEARS STALLS STARVED
		"150 IDQ_UOPS_NOT_DELIVERED.CORE=800 UOPS_ISSUED.ANY=1200 "
		"UOPS_RETIRED.RETIRE_SLOTS=1000 INT_MISC.RECOVERY_CYCLES=50 "
		"UOPS_RETIRED.MACRO_FUSED=40",
		"CPI Rate=1.25!,Average CPU Frequency=2.5,Retiring=25,Front-End Bound=20!,"
		"Bad Speculation=10,Back-End Bound=45!,Front-End Latency=15!,Front-End Bandwidth=5,"
		"Branch Mispredict=7.5,Machine Clears=2.5,Memory Bound=27!,Core Bound=18!,"
		"Heavy Operations=6,Light Operations=19,Branch Miss Rate=not listed");
	// Alone a quarter of the time, so 4 * 500 * 1.25 slots.
	example_check("cooperlake",
		      INTEL "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE=5 CPU_CLK_UNHALTED.REF_XCLK=20 "
			    "IDQ_UOPS_NOT_DELIVERED.CORE=250 UOPS_ISSUED.ANY=1300 "
			    "UOPS_RETIRED.RETIRE_SLOTS=1000 "
			    "INT_MISC.RECOVERY_CYCLES_ANY=100",
		      "Retiring=40,Front-End Bound=10,Bad Speculation=20!,Back-End "
		      "Bound=30!,Memory Bound=no ");
	// 10 + 2*1 + 4*2 + 8*3 double, and 30 + 4*1 + 8*1 + 16*2 single.
	example_check("skylake",
		      FP "SCALAR_DOUBLE=10 " FP "128B_PACKED_DOUBLE=1 " FP
			 "256B_PACKED_DOUBLE=2 " FP "512B_PACKED_DOUBLE=3 " FP
			 "SCALAR_SINGLE=30 " FP "128B_PACKED_SINGLE=1 " FP
			 "256B_PACKED_SINGLE=1 " FP "512B_PACKED_SINGLE=2",
		      "GFLOPS=1.18,Vectorization=20");
}

#define SHARES \
	"slots=5000 topdown-retiring=1000 topdown-bad-spec=400 topdown-fe-bound=800 " \
	"topdown-be-bound=1800 INT_MISC.UOP_DROPPING=100 "

static void ice_lake_and_later(void **unused)
{
	(void)unused;
	// The shares sum to 4000. 2% were dropped, and 5 * 20 / 5000 move to the back end.
	example_check(
		"icelake",
		SHARES CLEARS STALLS STARVED
		"120 INT_MISC.CLEARS_COUNT=20 UOPS_ISSUED.ANY=1000 IDQ.MS_UOPS=100 "
		"IDQ.MITE_UOPS=200 UOPS_DECODED.DEC0=50 UOPS_DECODED.DEC0:c=1=30",
		"Retiring=25,Front-End Bound=18!,Back-End Bound=47!,Bad Speculation=10,"
		"Front-End Latency=10,Branch Mispredict=7.5,Memory Bound=28.2!,Heavy Operations=5");
	example_check(
		"sapphirerapids",
		SHARES "topdown-heavy-ops=200 topdown-br-mispredict=360 topdown-fetch-lat=600 "
		       "topdown-mem-bound=1200",
		"Retiring=25,Front-End Bound=18!,Back-End Bound=45!,Bad Speculation=12,"
		"Heavy Operations=5,Light Operations=20,Branch Mispredict=9,Machine Clears=3,"
		"Front-End Latency=13!,Front-End Bandwidth=5,Memory Bound=30!,Core Bound=15!");
	// The same from the events that can take samples.
	example_check(
		"sapphirerapids",
		STARVED "125 TOPDOWN.SLOTS_P=5000 UOPS_RETIRED.SLOTS=1250 "
			"IDQ_UOPS_NOT_DELIVERED.CORE=1000 INT_MISC.UOP_DROPPING=100 "
			"TOPDOWN.BACKEND_BOUND_SLOTS=2250 TOPDOWN.MEMORY_BOUND_SLOTS=1500 "
			"TOPDOWN.BR_MISPREDICT_SLOTS=450 UOPS_RETIRED.HEAVY=250",
		"Retiring=25,Front-End Bound=18!,Back-End Bound=45!,Bad Speculation=12,"
		"Heavy Operations=5,Branch Mispredict=9,Front-End Latency=13!,Memory Bound=30!");
}

static void alder_lake(void **unused)
{
	(void)unused;
#define ATOM(event, count) "cpu_atom/" event "/=" #count " "
	example_check(
		"alderlake",
		"cpu_core/CPU_CLK_UNHALTED.THREAD/=500 cpu_core/INST_RETIRED.ANY/=2000 " ATOM(
			"CPU_CLK_UNHALTED.CORE", 1000) ATOM("INST_RETIRED.ANY",
							    1000) ATOM("TOPDOWN_FE_BOUND.ALL", 500)
			ATOM("TOPDOWN_BE_BOUND.ALL", 2000) ATOM("TOPDOWN_RETIRING.ALL", 1500)
				ATOM("TOPDOWN_FE_BOUND.FRONTEND_LATENCY",
				     300) ATOM("TOPDOWN_FE_BOUND.FRONTEND_BANDWIDTH",
					       200) ATOM("TOPDOWN_BAD_SPECULATION.MISPREDICT", 900)
					ATOM("TOPDOWN_BAD_SPECULATION.MACHINE_CLEARS", 100)
						ATOM("TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS", 250),
		"CPI Rate=0.5,Retiring (P-core)=no ,Retiring (E-core)=30,Front-End Bound "
		"(E-core)=10,"
		"Back-End Bound (E-core)=40!,Bad Speculation (E-core)=20!,Front-End Latency "
		"(E-core)=6,"
		"Front-End Bandwidth (E-core)=4,Branch Mispredict (E-core)=18!,Machine Clears "
		"(E-core)=2,"
		"Core Bound (E-core)=5,Memory Bound (E-core)=35!");
}

#define EMPTY "de_no_dispatch_per_slot."
#define ZEN \
	"ex_ret_ops=2400 de_src_op_disp.all=2880 " EMPTY "no_ops_from_frontend=480 " EMPTY \
	"smt_contention=240 ex_ret_brn_misp=9 ex_no_retire.load_not_complete=60 " \
	"ex_no_retire.not_complete=100 ex_ret_ucode_ops=96 "
#define ZEN_SHARES \
	"Retiring=50,Bad Speculation=10,Front-End Bound=10,Back-End Bound=25!,SMT Contention=5," \
	"Front-End Latency=5,Branch Mispredict=9,Memory Bound=15,Heavy Operations=2"

static void zen(void **unused)
{
	(void)unused;
	// 4800 slots in both.
	example_check("zen4",
		      ZEN "ls_not_halted_cyc=800 " EMPTY "backend_stalls=1200 " EMPTY
			  "no_ops_from_frontend:c=6=40 resyncs_or_nc_redirects=1",
		      ZEN_SHARES);
	example_check("zen5",
		      ZEN "ls_not_halted_cyc=600 " EMPTY "backend_stalls=1200 " EMPTY
			  "no_ops_from_frontend:c=8=30 bp_redirects.resync=1",
		      ZEN_SHARES);
	example_check("zen3",
		      "ls_not_halted_cyc=800 ex_ret_instr=1000 ex_ret_brn=200 ex_ret_brn_misp=20 "
		      "stalled-cycles-frontend=80 ls_dmnd_fills_from_sys.dram_io_all=3",
		      "CPI Rate=0.8,Branch Miss Rate=10!,Front-End Stalled Cycles=10,LLC Misses "
		      "per 1000 Instructions=3,"
		      "Retiring=no top-down method,Memory Bound=no top-down method,SMT "
		      "Contention=not listed");
}

#define ARM "CPU_CYCLES=1000 BR_MIS_PRED=10 OP_RETIRED=900 OP_SPEC=1000 "

static void neoverse(void **unused)
{
	(void)unused;
	// Half of the slots are used, and nine tenths of those retire.
	example_check("neoverse-v1",
		      ARM "STALL_SLOT=4000 STALL_SLOT_FRONTEND=1600 STALL_SLOT_BACKEND=2400 "
			  "STALL_BACKEND=200 STALL_BACKEND_MEM=150",
		      "Retiring=45,Bad Speculation=9,Front-End Bound=16!,Back-End Bound=30!,Memory "
		      "Bound=22.5!,Branch Mispredict=knows no events");
	example_check("neoverse-v2",
		      ARM "STALL_SLOT=4000 STALL_SLOT_FRONTEND=1600 STALL_SLOT_BACKEND=2400",
		      "Retiring=45,Bad Speculation=9,Front-End Bound=19!,Back-End Bound=27!");
	example_check("neoverse-n2",
		      ARM "STALL_SLOT=2500 STALL_SLOT_FRONTEND=1000 STALL_SLOT_BACKEND=1500",
		      "Retiring=45,Bad Speculation=9,Front-End Bound=19!,Back-End Bound=27!");
	example_check("neoverse-n2-r0p0",
		      ARM "STALL_SLOT=3500 STALL_SLOT_FRONTEND=2000 STALL_SLOT_BACKEND=1500",
		      "Retiring=45,Bad Speculation=9,Front-End Bound=19!,Back-End Bound=27!");
	example_check("neoverse-n1", ARM "STALL_FRONTEND=100 STALL_BACKEND=300",
		      "Front-End Stalled Cycles=10,Back-End Stalled Cycles=30,Back-End Bound=no "
		      "top-down method");
}

static void shares_that_cannot_be_are_withheld(void **unused)
{
	(void)unused;
	example_check("skylake",
		      INTEL "IDQ_UOPS_NOT_DELIVERED.CORE=3000 UOPS_ISSUED.ANY=3000 "
			    "UOPS_RETIRED.RETIRE_SLOTS=2500 INT_MISC.RECOVERY_CYCLES=50",
		      "CPI Rate=1.25!,Retiring=do not add up,Back-End Bound=do not add up");
	example_check("zen4", ZEN "ls_not_halted_cyc=800 " EMPTY "backend_stalls=100",
		      "Retiring=do not add up,Memory Bound=do not add up");
	example_check("sapphirerapids", SHARES "topdown-mem-bound=3000",
		      "Back-End Bound=45!,Memory Bound=larger than,Core Bound=larger than");
	example_check("skylake", "CPU_CLK_UNHALTED.THREAD=1000 INST_RETIRED.ANY=0",
		      "CPI Rate=was zero");
}

static void counts_are_scaled_or_withheld_by_their_coverage(void **unused)
{
	(void)unused;
	static const struct {
		uint64_t enabled_ms, running_ms;
		double value;
		const char *problem;
	} rows[] = {
		{ 1, 1, 600 },
		{ 900, 300, 1800 },
		{ 900, 0, 0, "never got" },
		{ 9000, 400, 0, "under 5%" },
		{ 30, 10, 0, "longer run" },
		{ 0, 0, 0, "nothing ran" },
	};
	Pb__Event *events[] = { &(Pb__Event){ .name = pb_text("a") },
				&(Pb__Event){ .name = pb_text("b") } };
	Pb__Plan plan = { .n_groups = 1,
			  .groups = (Pb__Group *[]){
				  &(Pb__Group){ .n_events = 2, .events = events } } };
	ARRAY_EACH(row, rows) {
		Pb__Counts__Part part = { .n_events = 1,
					  .events = (uint32_t[]){ 1 },
					  .n_values = 1,
					  .values = (uint64_t[]){ 600 },
					  .enabled_ns = row->enabled_ms * 1000000,
					  .running_ns = row->running_ms * 1000000 };
		SCOPED(event_counts_deinit) struct event_counts counts;
		event_counts_init(
			&counts, &plan,
			&(Pb__Counts){ .n_parts = 1, .parts = (Pb__Counts__Part *[]){ &part } });
		const struct event_count *count = event_counts_find(&counts, "b");
		assert_non_null(event_counts_find(&counts, "a")->problem);
		if (row->problem)
			assert_true(count->problem && strstr(count->problem, row->problem));
		else
			assert_true(!count->problem && fabs(count->value - row->value) < 1e-6);
	}
}

static bool seven(void *context, const char *symbol, double *value)
{
	(void)context;
	*value = 7;
	return str_eq(symbol, "x");
}

static void formulas_follow_arithmetic(void **unused)
{
	(void)unused;
	static const char *const malformed[] = {
		"", "x +", "(x", "x)", "y", "max(x)", "x x", "-x"
	};
	double value;
	assert_true(formula_evaluate("20 - x - 2*3 + 8/2/2 + max(1, min(x, 4)) * (1 + 1e1)", seven,
				     NULL, &value));
	assert_true(value == 53);
	assert_true(formula_evaluate("max(1 / (x - 7), 0)", seven, NULL, &value) && isnan(value));
	ARRAY_EACH(text, malformed)
		assert_false(formula_evaluate(*text, seven, NULL, &value));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(skylake),
		cmocka_unit_test(ice_lake_and_later),
		cmocka_unit_test(alder_lake),
		cmocka_unit_test(zen),
		cmocka_unit_test(neoverse),
		cmocka_unit_test(shares_that_cannot_be_are_withheld),
		cmocka_unit_test(counts_are_scaled_or_withheld_by_their_coverage),
		cmocka_unit_test(formulas_follow_arithmetic),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
