#include "host/analysis/analysis.h"
#include "host/summary/remade.h"
#include "host/whole/whole.h"

// Where the hosts' cores differ there is no one "pmu", and each host keeps its own metrics by
// function.
json_t *whole_sections_make(const json_t *summary, struct builder *builder)
{
	const char *analysis = json_get_text(summary, "analysis");
	json_t *exact = json_pack("{s:O*, s:O*}", "events", json_object_get(summary, "events"),
				  "pmu", json_object_get(summary, "pmu"));
	if (json_object_get(exact, "pmu"))
		function_metrics_put(exact, builder);
	if (str_eq(analysis, analysis_runsa.name))
		function_events_put(exact, builder);
	if (str_eq(analysis, analysis_memory.name))
		access_tables_put(exact, builder);
	if (str_eq(analysis, analysis_threading.name))
		waits_table_put(exact, builder);
	if (str_eq(analysis, analysis_hpc.name))
		runtime_times_put(exact, builder);
	return exact;
}
