#include "host/replay/data_source.h"

#include <linux/perf_event.h>

#include "sonde/base.h"

static const struct {
	uint64_t bits;
	const char *name;
} by_bit[] = {
	{ PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, "Remote DRAM" },
	{ PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, "Remote cache" },
	{ PERF_MEM_LVL_LOC_RAM, "DRAM" },
	{ PERF_MEM_LVL_L3, "L3" },
	{ PERF_MEM_LVL_L2, "L2" },
	{ PERF_MEM_LVL_LFB, "LFB" },
	{ PERF_MEM_LVL_L1, "L1" },
	{ PERF_MEM_LVL_IO, "I/O" },
	{ PERF_MEM_LVL_UNC, "Uncached" },
};

// Newer kernels number the level, and have a bit of its own for another node.
static const char *const by_number[16][2] = {
	[1] = { "L1", "Remote cache" },	    [2] = { "L2", "Remote cache" },
	[3] = { "L3", "Remote cache" },	    [4] = { "L4", "Remote cache" },
	[9] = { "CXL", "Remote CXL" },	    [10] = { "I/O", "I/O" },
	[11] = { "Cache", "Remote cache" }, [12] = { "LFB", "LFB" },
	[13] = { "DRAM", "Remote DRAM" },   [14] = { "PMEM", "Remote PMEM" },
};

const char *data_source_level(uint64_t source)
{
	uint64_t level = source >> PERF_MEM_LVL_SHIFT;
	const char *name = by_number[source >> PERF_MEM_LVLNUM_SHIFT & 15]
				    [source >> PERF_MEM_REMOTE_SHIFT & 1];
	// A miss says only where the data was not.
	if (level & PERF_MEM_LVL_MISS && !(level & PERF_MEM_LVL_HIT))
		return level & PERF_MEM_LVL_L3	 ? "Beyond L3"
		       : level & PERF_MEM_LVL_L2 ? "Beyond L2"
		       : level & PERF_MEM_LVL_L1 ? "Beyond L1"
						 : name;
	for (size_t i = 0; !name && i < ARRAY_LEN(by_bit); i++)
		if (level & by_bit[i].bits)
			name = by_bit[i].name;
	return name;
}
