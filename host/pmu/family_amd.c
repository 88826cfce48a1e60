// AMD's cores, from the kernel's event lists for them.
#include "host/pmu/family.h"

#define EVENT_CODE 0xf000000ffULL

// clang-format off
static const struct definition zen[] = {
	{ "cycles", "event=0x76", "ls_not_halted_cyc", PERIOD_CYCLES },
	{ "instructions", "event=0xc0", "ex_ret_instr", PERIOD_CYCLES },
	{ "branches", "event=0xc2", "ex_ret_brn", PERIOD_CYCLES },
	{ "mispredicted", "event=0xc3", "ex_ret_brn_misp", PERIOD_MISSES },
	{ "tlb_misses", "event=0x45,umask=0xf0", "ls_l1_d_tlb_miss.all_l2_miss", PERIOD_RARE },
	// The kernel's cache-misses are those of L2 here. Fills from DRAM have missed every cache.
	{ "llc_misses", "event=0x43,umask=0x48", "ls_dmnd_fills_from_sys.dram_io_all", PERIOD_RARE, MAY_BE_ZERO },
	{ "flops", "event=0x03,umask=0xff", "fp_ret_sse_avx_ops.all", PERIOD_SLOTS, MAY_BE_ZERO },
	{ 0 },
};

// An event that may count more than 15 in a cycle.
static const struct counter_rule zen_rules[] = {
	{ EVENT_CODE, 0x03, 0x03, COUNTERS_GENERAL | COUNTER_PAIR },
	{ 0 },
};

static const struct definition zen4[] = {
	{ "retired", "event=0xc1", "ex_ret_ops", PERIOD_SLOTS },
	{ "dispatched", "event=0xaa,umask=0x07", "de_src_op_disp.all", PERIOD_SLOTS },
	{ "undelivered", "event=0x1a0,umask=0x01", "de_no_dispatch_per_slot.no_ops_from_frontend", PERIOD_SLOTS },
	{ "blocked", "event=0x1a0,umask=0x1e", "de_no_dispatch_per_slot.backend_stalls", PERIOD_SLOTS },
	{ "yielded", "event=0x1a0,umask=0x60", "de_no_dispatch_per_slot.smt_contention", PERIOD_SLOTS, MAY_BE_ZERO },
	{ "starved", "event=0x1a0,umask=0x01,cmask=6", "de_no_dispatch_per_slot.no_ops_from_frontend:c=6", PERIOD_CYCLES },
	{ "waiting_for_load", "event=0xd6,umask=0xa2", "ex_no_retire.load_not_complete", PERIOD_CYCLES },
	{ "waiting", "event=0xd6,umask=0x02", "ex_no_retire.not_complete", PERIOD_CYCLES },
	{ "resyncs", "event=0x96", "resyncs_or_nc_redirects", PERIOD_RARE, MAY_BE_ZERO },
	{ "microcode", "event=0x1c2", "ex_ret_ucode_ops", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "l1_misses", "event=0x43,umask=0xff", "ls_dmnd_fills_from_sys.all", PERIOD_MISSES },
	{ "flops", "event=0x03,umask=0x1f", "fp_ret_sse_avx_ops.all", PERIOD_SLOTS, MAY_BE_ZERO },
	{ "packed_fp", "event=0x08,umask=0x38", "fp_ops_retired_by_width.packed", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "scalar_fp", "event=0x08,umask=0x04", "fp_ops_retired_by_width.scalar_uops_retired", PERIOD_CYCLES, MAY_BE_ZERO },
	{ "all_fp", "packed_fp + scalar_fp" },
	{ "width", "6" },
	{ "slots", "width * cycles" },
	{ "retiring", "retired / slots" },
	{ "frontend", "undelivered / slots" },
	{ "speculation", "(dispatched - retired) / slots" },
	{ "backend", "blocked / slots" },
	{ "smt_contention", "yielded / slots" },
	{ "fetch_latency", "width * starved / slots" },
	{ "mispredicts", "speculation * mispredicted / (mispredicted + resyncs)" },
	{ "memory", "backend * waiting_for_load / waiting" },
	{ "heavy", "microcode / slots" },
	{ 0 },
};

static const struct definition zen5[] = {
	{ "starved", "event=0x1a0,umask=0x01,cmask=8", "de_no_dispatch_per_slot.no_ops_from_frontend:c=8", PERIOD_CYCLES },
	{ "resyncs", "event=0x9f,umask=0x01", "bp_redirects.resync", PERIOD_RARE, MAY_BE_ZERO },
	{ "flops", "event=0x03,umask=0x0f", "fp_ret_sse_avx_ops.all", PERIOD_SLOTS, MAY_BE_ZERO },
	{ "width", "8" },
	{ 0 },
};

const struct family family_zen = { "Zen 1 to 3", &family_generic, zen, zen_rules, 6 };
const struct family family_zen4 = { "Zen 4", &family_zen, zen4, NULL, 6 };
const struct family family_zen5 = { "Zen 5", &family_zen4, zen5, NULL, 6 };
// clang-format on
