// Intel's cores, from its perfmon event files and its top-down method.
#include "host/pmu/family.h"

#define EVENT_CODE 0xff
#define CODE_AND_UMASK 0xffff
#define WHOLE UINT64_MAX
#define FIRST_FOUR 0xf

// clang-format off
static const struct definition architectural[] = {
	{ "cycles", "event=0x3c", "CPU_CLK_UNHALTED.THREAD", PERIOD_CYCLES },
	{ "instructions", "event=0xc0", "INST_RETIRED.ANY", PERIOD_CYCLES },
	{ "reference_cycles", "event=0,umask=3", "CPU_CLK_UNHALTED.REF_TSC", PERIOD_CYCLES },
	{ "branches", "event=0xc4", "BR_INST_RETIRED.ALL_BRANCHES", PERIOD_CYCLES },
	{ "mispredicted", "event=0xc5", "BR_MISP_RETIRED.ALL_BRANCHES", PERIOD_MISSES },
	{ 0 },
};

static const struct counter_rule fixed_counters[] = {
	{ WHOLE, 0xc0, 0xc0, COUNTER_FIXED(0) | COUNTERS_GENERAL },
	{ WHOLE, 0x3c, 0x3c, COUNTER_FIXED(1) | COUNTERS_GENERAL },
	{ CODE_AND_UMASK, 0x100, 0x100, COUNTER_FIXED(0) },
	{ CODE_AND_UMASK, 0x200, 0x200, COUNTER_FIXED(1) },
	{ CODE_AND_UMASK, 0x300, 0x300, COUNTER_FIXED(2) },
	{ 0 },
};

// What the performance cores since Skylake have in common.
static const struct definition big_core[] = {
	{ "l1_misses", "event=0xd1,umask=0x08", "MEM_LOAD_RETIRED.L1_MISS", PERIOD_MISSES },
	{ "l2_misses", "event=0xd1,umask=0x10", "MEM_LOAD_RETIRED.L2_MISS", PERIOD_MISSES },
	{ "llc_misses", "event=0xd1,umask=0x20", "MEM_LOAD_RETIRED.L3_MISS", PERIOD_RARE, MAY_BE_ZERO },
	{ "tlb_misses", "event=0x08,umask=0x0e", "DTLB_LOAD_MISSES.WALK_COMPLETED", PERIOD_RARE },
	{ "d1", "event=0xc7,umask=0x01", "FP_ARITH_INST_RETIRED.SCALAR_DOUBLE", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "d2", "event=0xc7,umask=0x04", "FP_ARITH_INST_RETIRED.128B_PACKED_DOUBLE", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "d4", "event=0xc7,umask=0x10", "FP_ARITH_INST_RETIRED.256B_PACKED_DOUBLE", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "d8", "event=0xc7,umask=0x40", "FP_ARITH_INST_RETIRED.512B_PACKED_DOUBLE", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "s1", "event=0xc7,umask=0x02", "FP_ARITH_INST_RETIRED.SCALAR_SINGLE", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "s4", "event=0xc7,umask=0x08", "FP_ARITH_INST_RETIRED.128B_PACKED_SINGLE", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "s8", "event=0xc7,umask=0x20", "FP_ARITH_INST_RETIRED.256B_PACKED_SINGLE", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "s16", "event=0xc7,umask=0x80", "FP_ARITH_INST_RETIRED.512B_PACKED_SINGLE", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "double_flops", "d1 + 2*d2 + 4*d4 + 8*d8" },
	{ "single_flops", "s1 + 4*s4 + 8*s8 + 16*s16" },
	{ "flops", "double_flops + single_flops" },
	{ "packed_fp", "d2 + d4 + d8 + s4 + s8 + s16" },
	{ "all_fp", "packed_fp + d1 + s1" },
	// Golden Cove has its own events for these.
	{ "mispredicts", "speculation * mispredicted / (mispredicted + clears)" },
	{ "memory", "backend * (memory_stalls + stores) / (stalls + one_port + retiring*two_ports + stores)" },
	{ "clears", "event=0xc3,umask=0x01,cmask=1,edge", "MACHINE_CLEARS.COUNT", PERIOD_RARE, MAY_BE_ZERO },
	{ "stalls", "event=0xa3,umask=0x04,cmask=4", "CYCLE_ACTIVITY.STALLS_TOTAL", PERIOD_CYCLES },
	{ "one_port", "event=0xa6,umask=0x02", "EXE_ACTIVITY.1_PORTS_UTIL", PERIOD_CYCLES },
	{ "two_ports", "event=0xa6,umask=0x04", "EXE_ACTIVITY.2_PORTS_UTIL", PERIOD_CYCLES },
	{ "undelivered", "event=0x9c,umask=0x01", "IDQ_UOPS_NOT_DELIVERED.CORE", PERIOD_SLOTS },
	{ 0 },
};

static const struct definition skylake[] = {
	{ "issued", "event=0x0e,umask=0x01", "UOPS_ISSUED.ANY", PERIOD_SLOTS },
	{ "retired", "event=0xc2,umask=0x02", "UOPS_RETIRED.RETIRE_SLOTS", PERIOD_SLOTS },
	{ "core_recovery", "event=0x0d,umask=0x01,any", "INT_MISC.RECOVERY_CYCLES_ANY", PERIOD_CYCLES },
	{ "own_recovery", "event=0x0d,umask=0x01", "INT_MISC.RECOVERY_CYCLES", PERIOD_CYCLES },
	{ "alone", "event=0x3c,umask=0x02", "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE", PERIOD_RARE, MAY_BE_ZERO },
	{ "crystal", "event=0x3c,umask=0x01", "CPU_CLK_UNHALTED.REF_XCLK", PERIOD_RARE },
	{ "starved", "event=0x9c,umask=0x01,cmask=4", "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", PERIOD_CYCLES },
	{ "fused", "event=0xc2,umask=0x04", "UOPS_RETIRED.MACRO_FUSED", PERIOD_CYCLES },
	{ "memory_stalls", "event=0xa3,umask=0x14,cmask=20", "CYCLE_ACTIVITY.STALLS_MEM_ANY", PERIOD_CYCLES },
	{ "stores", "event=0xa6,umask=0x40", "EXE_ACTIVITY.BOUND_ON_STORES", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "slots", "4 * cycles/2 * (1 + min(alone/crystal, 1))", .flags = WITH_SMT },
	{ "slots", "4 * cycles", .flags = WITHOUT_SMT },
	// Only a user who may see whole CPUs may count the sibling thread too.
	{ "recovery", "core_recovery / 2", .flags = WITH_SMT },
	{ "recovery", "own_recovery" },
	{ "retiring", "retired / slots" },
	{ "frontend", "undelivered / slots" },
	{ "speculation", "(issued - retired + 4*recovery) / slots" },
	{ "backend", "1 - retiring - frontend - speculation" },
	{ "fetch_latency", "4 * starved / slots" },
	{ "heavy", "(retired + fused - instructions) / slots" },
	{ 0 },
};

static const struct counter_rule skylake_rules[] = {
	{ EVENT_CODE, 0xd0, 0xd3, FIRST_FOUR },
	{ EVENT_CODE, 0xc6, 0xc6, FIRST_FOUR },
	{ EVENT_CODE, 0xcd, 0xcd, FIRST_FOUR },
	{ CODE_AND_UMASK, 0x1c0, 0x1c0, 0x2 },
	{ 0 },
};

// Since Ice Lake, one register holds the shares of the slots. It takes no samples, and a
// hypervisor may hide it, so each share has a second formula on general events.
static const struct definition slots_core[] = {
	{ "slots", "slots", "slots", PERIOD_NONE },
	{ "slots", "event=0xa4,umask=0x01", "TOPDOWN.SLOTS_P", PERIOD_SLOTS },
	{ "m_retiring", "topdown-retiring", "topdown-retiring", PERIOD_NONE },
	{ "m_speculation", "topdown-bad-spec", "topdown-bad-spec", PERIOD_NONE, MAY_BE_ZERO },
	{ "m_frontend", "topdown-fe-bound", "topdown-fe-bound", PERIOD_NONE, MAY_BE_ZERO },
	{ "m_backend", "topdown-be-bound", "topdown-be-bound", PERIOD_NONE, MAY_BE_ZERO },
	{ "retired", "event=0xc2,umask=0x02", "UOPS_RETIRED.SLOTS", PERIOD_SLOTS },
	{ "blocked", "event=0xa4,umask=0x02", "TOPDOWN.BACKEND_BOUND_SLOTS", PERIOD_SLOTS },
	{ "m_total", "m_retiring + m_speculation + m_frontend + m_backend" },
	{ "retiring", "m_retiring / m_total" },
	{ "retiring", "retired / slots" },
	{ "frontend", "m_frontend/m_total - dropped/slots" },
	{ "frontend", "(undelivered - dropped) / slots" },
	{ "speculation", "max(1 - retiring - frontend - backend, 0)" },
	{ 0 },
};

static const struct definition icelake[] = {
	{ "dropped", "event=0x0d,umask=0x10", "INT_MISC.UOP_DROPPING", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "all_clears", "event=0x0d,umask=0x01,cmask=1,edge", "INT_MISC.CLEARS_COUNT", PERIOD_MISSES },
	{ "starved", "event=0x9c,umask=0x01,cmask=5", "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", PERIOD_CYCLES },
	{ "memory_stalls", "event=0xa3,umask=0x14,cmask=20", "CYCLE_ACTIVITY.STALLS_MEM_ANY", PERIOD_CYCLES },
	{ "stores", "event=0xa6,umask=0x40,cmask=2", "EXE_ACTIVITY.BOUND_ON_STORES", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "issued", "event=0x0e,umask=0x01", "UOPS_ISSUED.ANY", PERIOD_SLOTS },
	{ "microcode", "event=0x79,umask=0x30", "IDQ.MS_UOPS", PERIOD_CYCLES },
	{ "decoded", "event=0x79,umask=0x04", "IDQ.MITE_UOPS", PERIOD_CYCLES },
	{ "first_decoder", "event=0x56,umask=0x01", "UOPS_DECODED.DEC0", PERIOD_CYCLES },
	{ "first_decoder_cycles", "event=0x56,umask=0x01,cmask=1", "UOPS_DECODED.DEC0:c=1", PERIOD_CYCLES },
	{ "backend", "m_backend/m_total + 5*all_clears/slots" },
	{ "backend", "(blocked + 5*all_clears) / slots" },
	{ "fetch_latency", "(5*starved - dropped) / slots" },
	{ "heavy", "retiring * (microcode/issued + (first_decoder - first_decoder_cycles)/decoded)" },
	{ 0 },
};

static const struct counter_rule icelake_rules[] = {
	{ EVENT_CODE, 0x03, 0x0a, FIRST_FOUR },
	{ EVENT_CODE, 0x1f, 0x28, FIRST_FOUR },
	{ EVENT_CODE, 0x32, 0x32, FIRST_FOUR },
	{ EVENT_CODE, 0x48, 0x8b, FIRST_FOUR },
	{ CODE_AND_UMASK, 0x04a3, 0x04a3, COUNTERS_GENERAL },
	{ CODE_AND_UMASK, 0x14a3, 0x14a3, COUNTERS_GENERAL },
	{ EVENT_CODE, 0xa3, 0xa3, FIRST_FOUR },
	{ EVENT_CODE, 0xa8, 0xbd, FIRST_FOUR },
	{ EVENT_CODE, 0xd0, 0xf4, FIRST_FOUR },
	{ 0 },
};

static const struct definition golden_cove[] = {
	{ "m_heavy", "topdown-heavy-ops", "topdown-heavy-ops", PERIOD_NONE, MAY_BE_ZERO },
	{ "m_mispredicts", "topdown-br-mispredict", "topdown-br-mispredict", PERIOD_NONE, MAY_BE_ZERO },
	{ "m_fetch_latency", "topdown-fetch-lat", "topdown-fetch-lat", PERIOD_NONE, MAY_BE_ZERO },
	{ "m_memory", "topdown-mem-bound", "topdown-mem-bound", PERIOD_NONE, MAY_BE_ZERO },
	{ "dropped", "event=0xad,umask=0x10", "INT_MISC.UOP_DROPPING", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "starved", "event=0x9c,umask=0x01,cmask=6", "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", PERIOD_CYCLES },
	{ "wrong_path", "event=0xa4,umask=0x08", "TOPDOWN.BR_MISPREDICT_SLOTS", PERIOD_SLOTS },
	{ "memory_blocked", "event=0xa4,umask=0x10", "TOPDOWN.MEMORY_BOUND_SLOTS", PERIOD_SLOTS },
	{ "retired_heavy", "event=0xc2,umask=0x01", "UOPS_RETIRED.HEAVY", PERIOD_SLOTS },
	{ "tlb_misses", "event=0x12,umask=0x0e", "DTLB_LOAD_MISSES.WALK_COMPLETED", PERIOD_RARE },
	{ "backend", "m_backend / m_total" },
	{ "backend", "blocked / slots" },
	{ "fetch_latency", "m_fetch_latency/m_total - dropped/slots" },
	{ "fetch_latency", "(6*starved - dropped) / slots" },
	{ "mispredicts", "m_mispredicts / m_total" },
	{ "mispredicts", "wrong_path / slots" },
	{ "memory", "m_memory / m_total" },
	{ "memory", "memory_blocked / slots" },
	{ "heavy", "m_heavy / m_total" },
	{ "heavy", "retired_heavy / slots" },
	{ 0 },
};

static const struct counter_rule golden_cove_rules[] = {
	{ CODE_AND_UMASK, 0x04a4, 0x04a4, 0x1 },
	{ CODE_AND_UMASK, 0x08a4, 0x08a4, 0x1 },
	{ CODE_AND_UMASK, 0x02cd, 0x02cd, 0x1 },
	{ EVENT_CODE, 0xcd, 0xcd, 0xfe },
	{ EVENT_CODE, 0x01, 0x2d, FIRST_FOUR },
	{ EVENT_CODE, 0x2f, 0x3b, FIRST_FOUR },
	{ EVENT_CODE, 0x3d, 0x8f, FIRST_FOUR },
	{ EVENT_CODE, 0xd0, 0xdf, FIRST_FOUR },
	{ 0 },
};

static const struct definition gracemont[] = {
	{ "cycles", "event=0x3c", "CPU_CLK_UNHALTED.CORE", PERIOD_CYCLES },
	{ "undelivered", "event=0x71", "TOPDOWN_FE_BOUND.ALL", PERIOD_SLOTS },
	{ "blocked", "event=0x74", "TOPDOWN_BE_BOUND.ALL", PERIOD_SLOTS },
	{ "retired", "event=0xc2", "TOPDOWN_RETIRING.ALL", PERIOD_SLOTS },
	{ "late", "event=0x71,umask=0x72", "TOPDOWN_FE_BOUND.FRONTEND_LATENCY", PERIOD_SLOTS },
	{ "narrow", "event=0x71,umask=0x8d", "TOPDOWN_FE_BOUND.FRONTEND_BANDWIDTH", PERIOD_SLOTS },
	{ "wrong_path", "event=0x73,umask=0x04", "TOPDOWN_BAD_SPECULATION.MISPREDICT", PERIOD_SLOTS },
	{ "cleared", "event=0x73,umask=0x03", "TOPDOWN_BAD_SPECULATION.MACHINE_CLEARS", PERIOD_SLOTS, MAY_BE_ZERO },
	{ "restricted", "event=0x74,umask=0x01", "TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS", PERIOD_SLOTS, MAY_BE_ZERO },
	{ "slots", "5 * cycles" },
	{ "retiring", "retired / slots" },
	{ "frontend", "undelivered / slots" },
	{ "backend", "blocked / slots" },
	{ "speculation", "1 - retiring - frontend - backend" },
	{ "fetch_latency", "late / slots" },
	{ "fetch_bandwidth", "narrow / slots" },
	{ "mispredicts", "wrong_path / slots" },
	{ "machine_clears", "cleared / slots" },
	{ "core", "restricted / slots" },
	{ "memory", "backend - core" },
	{ 0 },
};

const struct family family_intel = { "Intel, generic", &family_generic, architectural, fixed_counters, 4 };
static const struct family family_big_core = { "", &family_intel, big_core };
static const struct family family_slots_core = { "", &family_big_core, slots_core };
const struct family family_skylake = { "Skylake", &family_big_core, skylake, skylake_rules, 4, 8 };
const struct family family_icelake = { "Ice Lake", &family_slots_core, icelake, icelake_rules, 8 };
const struct family family_golden_cove = { "Golden Cove", &family_slots_core, golden_cove, golden_cove_rules, 8 };
const struct family family_gracemont = { "Gracemont", &family_intel, gracemont, NULL, 6 };
// clang-format on
