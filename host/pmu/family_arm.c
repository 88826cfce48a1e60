// Arm's Neoverse cores, from their telemetry specifications.
#include "host/pmu/family.h"

// clang-format off
static const struct counter_rule cycle_counter[] = {
	{ 0xffff, 0x11, 0x11, COUNTER_FIXED(1) | COUNTERS_GENERAL },
	{ 0 },
};

static const struct definition neoverse[] = {
	{ "cycles", "event=0x11", "CPU_CYCLES", PERIOD_CYCLES },
	{ "instructions", "event=0x08", "INST_RETIRED", PERIOD_CYCLES },
	{ "branches", "event=0x21", "BR_RETIRED", PERIOD_CYCLES },
	{ "mispredicted", "event=0x22", "BR_MIS_PRED_RETIRED", PERIOD_MISSES },
	{ "frontend_idle", "event=0x23", "STALL_FRONTEND", PERIOD_CYCLES },
	{ "backend_idle", "event=0x24", "STALL_BACKEND", PERIOD_CYCLES },
	{ "l1_misses", "event=0x03", "L1D_CACHE_REFILL", PERIOD_MISSES },
	{ "l2_misses", "event=0x17", "L2D_CACHE_REFILL", PERIOD_MISSES },
	{ "llc_misses", "event=0x37", "LL_CACHE_MISS_RD", PERIOD_RARE },
	{ "tlb_misses", "event=0x34", "DTLB_WALK", PERIOD_RARE },
	{ 0 },
};

// A core gives its `width`; the `surplus` of stalls that it counts in each cycle; and how many of
// the four cycles after a misprediction it counts as stalls of the front end and of the back end.
static const struct definition with_slots[] = {
	{ "retired", "event=0x3a", "OP_RETIRED", PERIOD_SLOTS },
	{ "executed", "event=0x3b", "OP_SPEC", PERIOD_SLOTS },
	{ "empty", "event=0x3f", "STALL_SLOT", PERIOD_SLOTS },
	{ "undelivered", "event=0x3e", "STALL_SLOT_FRONTEND", PERIOD_SLOTS },
	{ "blocked", "event=0x3d", "STALL_SLOT_BACKEND", PERIOD_SLOTS },
	{ "redirects", "event=0x10", "BR_MIS_PRED", PERIOD_MISSES },
	{ "memory_idle", "event=0x4005", "STALL_BACKEND_MEM", PERIOD_CYCLES },
	{ "scalable_flops", "event=0x80c0", "FP_SCALE_OPS_SPEC", PERIOD_SLOTS, MAY_BE_ZERO },
	{ "fixed_flops", "event=0x80c1", "FP_FIXED_OPS_SPEC", PERIOD_SLOTS, MAY_BE_ZERO },
	{ "slots", "width * cycles" },
	{ "used", "1 - (empty - surplus*cycles) / slots" },
	{ "retiring", "retired/executed * used" },
	{ "speculation", "(1 - retired/executed) * used + 4*redirects/cycles" },
	{ "frontend", "(undelivered - surplus*cycles)/slots - frontend_part*redirects/cycles" },
	{ "backend", "blocked/slots - backend_part*redirects/cycles" },
	{ "memory", "backend * memory_idle / backend_idle" },
	{ "flops", "fixed_flops + vector_bits/128 * scalable_flops" },
	{ 0 },
};

#define CORE(width, surplus, frontend_part, backend_part, vector_bits) \
	(const struct definition[]){ { "width", #width }, { "surplus", #surplus }, \
		{ "frontend_part", #frontend_part }, { "backend_part", #backend_part }, \
		{ "vector_bits", #vector_bits }, { 0 } }

const struct family family_arm = { "Arm, generic", &family_generic, NULL, cycle_counter, 4 };
const struct family family_neoverse_n1 = { "Neoverse N1", &family_arm, neoverse, NULL, 6 };
static const struct family family_slots = { "", &family_neoverse_n1, with_slots };
const struct family family_neoverse_v1 = { "Neoverse V1", &family_slots, CORE(8, 0, 4, 0, 256), NULL, 6 };
const struct family family_neoverse_n2_early = { "Neoverse N2 before r0p3", &family_slots, CORE(5, 1, 1, 3, 128), NULL, 6 };
const struct family family_neoverse_n2 = { "Neoverse N2", &family_slots, CORE(5, 0, 1, 3, 128), NULL, 6 };
const struct family family_neoverse_v2 = { "Neoverse V2", &family_slots, CORE(8, 0, 1, 3, 128), NULL, 6 };
// clang-format on
