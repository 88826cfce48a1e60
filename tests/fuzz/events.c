// The first line is a list of events, and a formula. The rest is a target's facts, in the form of
// tests/machines.
#include "host/analysis/analysis.h"
#include "host/pmu/context.h"
#include "host/pmu/event_list.h"
#include "host/pmu/formula.h"
#include "tests/support/fuzz.h"
#include "tests/support/machine.h"

static bool by_length(void *context, const char *symbol, double *value)
{
	(void)context;
	*value = (double)strlen(symbol) - 1;
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FREE char *text = str_from(data, size);
	char *facts = text;
	struct knobs knobs = { .event_list = strsep(&facts, "\n") };
	SAVED_MACHINE(saved, NULL, facts ? facts : "");
	formula_evaluate(knobs.event_list, by_length, NULL, &(double){ 0 });
	event_list_has_tracepoints(knobs.event_list);
	json_decref(context_values(saved.facts));
	for (size_t i = 0; analysis_at(i); i++) {
		SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
		SCOPED(str_vec_deinit) struct str_vec notes = { 0 };
		err_destroy(analysis_at(i)->plan(saved.facts, &knobs, &plan, &notes));
	}
	return 0;
}
