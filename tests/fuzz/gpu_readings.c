// A script of fdinfo, sysfs and nvidia-smi's output, to a summary and to the merge of two.
#include <assert.h>

#include "host/summary/gpu_sheet.h"
#include "host/summary/sheet.h"
#include "tests/support/fuzz.h"
#include "tests/support/gpu_script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FREE char *script = str_from(data, size);
	SCOPED_JSON json_t *summary = gpu_script_summary(script);
	SCOPED_JSON json_t *merged = json_pack("{s:s}", "analysis", "gpu-offload");
	SCOPED_JSON json_t *index = json_object();
	gpu_sheet_merge(merged, index, summary, "a");
	gpu_sheet_merge(merged, index, summary, "b");
	gpu_sheet_merge_end(merged);
	double busy = json_get_number(json_object_get(merged, "metrics"), "Device Busy");
	assert(busy >= 0 && busy <= 100.001);
	return 0;
}
