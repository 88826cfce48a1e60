#include "host/pmu/family.h"

// clang-format off
// What the kernel's generic events give on any CPU.
static const struct definition generic[] = {
	{ "cycles", "cycles", "cycles", PERIOD_CYCLES },
	{ "instructions", "instructions", "instructions", PERIOD_CYCLES },
	{ "branches", "branches", "branches", PERIOD_CYCLES },
	{ "mispredicted", "branch-misses", "branch-misses", PERIOD_MISSES },
	{ "frontend_idle", "stalled-cycles-frontend", "stalled-cycles-frontend", PERIOD_CYCLES },
	{ "backend_idle", "stalled-cycles-backend", "stalled-cycles-backend", PERIOD_CYCLES },
	{ "l1_misses", "L1-dcache-load-misses", "L1-dcache-load-misses", PERIOD_MISSES },
	{ "llc_misses", "cache-misses", "cache-misses", PERIOD_RARE },
	{ "tlb_misses", "dTLB-load-misses", "dTLB-load-misses", PERIOD_RARE },
	{ "branch_miss_rate", "mispredicted / branches" },
	{ "frontend_stalls", "frontend_idle / cycles" },
	{ "backend_stalls", "backend_idle / cycles" },
	{ "fetch_bandwidth", "frontend - fetch_latency" },
	{ "machine_clears", "speculation - mispredicts" },
	{ "core", "backend - memory" },
	{ "light", "retiring - heavy" },
	{ 0 },
};

static const struct model {
	enum vendor vendor;
	uint32_t family_number;
	const char *models; // in hex, alone or as ranges
	const struct family *family;
	const char *library_names;
} models[] = {
	{ VENDOR_INTEL, 6, "55", &family_skylake, "clx skx" },
	{ VENDOR_INTEL, 6, "4e 5e 8e 9e a5 a6", &family_skylake, "skl" },
	{ VENDOR_INTEL, 6, "6a 6c", &family_icelake, "icx" },
	{ VENDOR_INTEL, 6, "7d 7e 8c 8d a7", &family_icelake, "icl" },
	{ VENDOR_INTEL, 6, "8f cf", &family_golden_cove, "spr" },
	{ VENDOR_INTEL, 6, "97 9a b7 ba bf", &family_golden_cove, "adl_glc spr" },
	{ VENDOR_INTEL, 6, "be", &family_gracemont, "adl_grt" },
	{ VENDOR_INTEL, 6, "1a 1e 1f", &family_intel, "nhm" },
	{ VENDOR_INTEL, 6, "25 2c 2f", &family_intel, "wsm" },
	{ VENDOR_INTEL, 6, "2a", &family_intel, "snb" },
	{ VENDOR_INTEL, 6, "2d", &family_intel, "snb_ep" },
	{ VENDOR_INTEL, 6, "3a", &family_intel, "ivb" },
	{ VENDOR_INTEL, 6, "3e", &family_intel, "ivb_ep" },
	{ VENDOR_INTEL, 6, "3c 45 46", &family_intel, "hsw" },
	{ VENDOR_INTEL, 6, "3f", &family_intel, "hsw_ep" },
	{ VENDOR_INTEL, 6, "3d 47", &family_intel, "bdw" },
	{ VENDOR_INTEL, 6, "4f 56", &family_intel, "bdw_ep" },
	{ VENDOR_INTEL, 6, "37 4c 4d", &family_intel, "slm" },
	{ VENDOR_INTEL, 6, "5c 5f", &family_intel, "glm" },
	{ VENDOR_INTEL, 6, "86", &family_intel, "tmt" },
	{ VENDOR_INTEL, 6, "57", &family_intel, "knl" },
	{ VENDOR_INTEL, 6, "85", &family_intel, "knm" },
	{ VENDOR_INTEL, 6, "ad ae", &family_intel, "gnr" },
	{ VENDOR_INTEL, 6, "0-ff", &family_intel, "" },
	{ VENDOR_INTEL, 11, "1", &family_generic, "knc" },
	{ VENDOR_AMD, 0x17, "0-2f", &family_zen, "amd64_fam17h_zen1" },
	{ VENDOR_AMD, 0x17, "30-ff", &family_zen, "amd64_fam17h_zen2" },
	{ VENDOR_AMD, 0x19, "0-f 20-5f", &family_zen, "amd64_fam19h_zen3" },
	{ VENDOR_AMD, 0x19, "10-1f 60-af", &family_zen4, "amd64_fam19h_zen4" },
	{ VENDOR_AMD, 0x1a, "0-2f 40-4f 60-7f", &family_zen5, "amd64_fam1ah_zen5" },
	{ VENDOR_ARM, 0x41, "d0c", &family_neoverse_n1, "arm_n1" },
	{ VENDOR_ARM, 0x41, "d40", &family_neoverse_v1, "arm_v1" },
	{ VENDOR_ARM, 0x41, "d49", &family_neoverse_n2, "arm_n2" },
	{ VENDOR_ARM, 0x41, "d4f", &family_neoverse_v2, "arm_v2" },
};
// clang-format on

const struct family family_generic = { "generic", NULL, generic, .counters = 4 };

static bool is_listed(const char *list, uint32_t number)
{
	for (char *end; *list; list = end) {
		unsigned long first = strtoul(list, &end, 16);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 16) : first;
		if (number >= first && number <= last)
			return true;
	}
	return false;
}

static struct model model_find(struct cpu_id id, const char *pmu, bool hybrid)
{
	struct model found = { .family = id.vendor == VENDOR_ARM ? &family_arm : &family_generic,
			       .library_names = "" };
	// cpuinfo describes the first CPU, which on Arm says nothing of the other kinds.
	for (size_t i = 0; i < ARRAY_LEN(models) && !(hybrid && id.vendor == VENDOR_ARM); i++) {
		if (models[i].vendor == id.vendor && models[i].family_number == id.family &&
		    is_listed(models[i].models, id.model)) {
			found = models[i];
			break;
		}
	}
	if (found.family == &family_golden_cove && str_eq(pmu, "cpu_atom"))
		return (struct model){ .family = &family_gracemont, .library_names = "adl_grt" };
	if (found.family == &family_neoverse_n2 && id.stepping < 3)
		found.family = &family_neoverse_n2_early;
	return found;
}

void family_assign(const struct machine *machine, struct pmu *pmu, bool hybrid)
{
	struct model model = model_find(machine->id, pmu->name, hybrid);
	const struct family *family = model.family;
	pmu->family = family;
	pmu->library_names = model.library_names;
	pmu->counters = !machine->smt && family->counters_without_smt ? family->counters_without_smt
								      : family->counters;
	// Where cycles have a fixed counter, the watchdog may sit there. Then it is our own cycles
	// that need the general one.
	pmu->counters -= machine->watchdog;
}

const struct definition *family_symbol(const struct family *family, const char *symbol)
{
	for (; family; family = family->base)
		for (const struct definition *row = family->definitions; row && row->symbol; row++)
			if (row->symbol[0] == symbol[0] && str_eq(row->symbol, symbol))
				return row;
	return NULL;
}

static void rows_add(const struct family *top, bool leading, struct definitions *events)
{
	for (const struct family *family = top; family; family = family->base) {
		for (const struct definition *row = family->definitions; row && row->symbol;
		     row++) {
			bool leads = str_eq(row->symbol, "cycles") ||
				     str_eq(row->symbol, "instructions");
			const struct definition *shown = family_symbol(top, row->symbol);
			while (shown != row && shown->symbol && str_eq(shown->symbol, row->symbol))
				shown++;
			if (row->event && shown == row && leads == leading)
				VEC_PUSH(events, row);
		}
	}
}

void family_events(const struct family *family, struct definitions *events)
{
	rows_add(family, true, events);
	rows_add(family, false, events);
}
