// A script of fdinfo, sysfs and nvidia-smi's output, to a summary and to the merge of two.
#include <assert.h>

#include "host/summary/sections.h"
#include "tests/support/fuzz.h"
#include "tests/support/gpu_script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FREE char *script = str_from(data, size);
	SCOPED_JSON json_t *summary = gpu_script_summary(script);
	SCOPED_JSON json_t *merged = json_pack("{s:s}", "analysis", "gpu-offload");
	sections_merge(merged, summary, "a");
	sections_merge(merged, summary, "b");
	sections_merge_end(merged);
	double busy = sheet_number(json_object_get(merged, "metrics"), "Device Busy");
	assert(busy >= 0 && busy <= 100.001);
	return 0;
}
