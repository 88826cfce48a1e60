// What the agent reads from its kernel: perf records, and files of /proc.
#include "target-agent/procfs.h"
#include "target-agent/sleepers.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const Pb__Plan plan = { .call_chain = true, .register_mask = 3, .stack_bytes = 64 };
	SCOPED_FREE uint8_t *aligned = memcpy(mem_zalloc(size, 1), data, size);
	SCOPED_FREE char *text = str_from(data, size);
	struct perf_sample sample;
	struct perf_task_record task;
	struct process_stat stat;
	struct mapping mapping;
	struct extra extra;
	struct sleeping_call call;
	perf_sample_parse(cursor_over(aligned, size), &plan, 0, &sample);
	perf_sample_parse(cursor_over(aligned, size), &plan, UINT64_MAX, &sample);
	perf_event_sample_id(cursor_over(aligned, size));
	perf_switch_parse(cursor_over(aligned, size), &sample, &extra);
	sleeping_call_parse(text, &call);
	perf_task_record_parse(cursor_over(aligned, size), &task);
	perf_lost_parse(cursor_over(aligned, size));
	procfs_stat_parse(text, &stat);
	for (char *rest = text; procfs_next_mapping(&rest, &mapping);)
		;
	return 0;
}
