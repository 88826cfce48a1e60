#include "host/profile/metric.h"

#include <strings.h>

#include "host/base/nearest.h"

const char *metric_name(const struct profile *profile, uint32_t metric)
{
	if (metric == metric_of_tasks(profile))
		return METRIC_DEVICE_NAME;
	return metric ? profile_text(profile, profile->table->event_name[metric - 1])
		      : METRIC_CPU_NAME;
}

const char *metric_title(const struct profile *profile, uint32_t metric)
{
	const char *name = metric_name(profile, metric);
	if (!metric)
		return "CPU Time";
	if (metric == metric_of_tasks(profile))
		return "Device Time";
	if (str_eq(name, EVENT_WAIT))
		return "Wait Time";
	return str_eq(name, EVENT_PREEMPTED) ? "Preempted Time" : name;
}

bool metric_is_time(const struct profile *profile, uint32_t metric)
{
	return !metric || metric == metric_of_tasks(profile) ||
	       profile->table->event_unit[metric - 1] == EVENT_UNIT_NS;
}

bool metric_is_wait(const struct profile *profile, uint32_t metric)
{
	const char *name = metric_name(profile, metric);
	return str_eq(name, EVENT_WAIT) || str_eq(name, EVENT_PREEMPTED);
}

struct err *metric_find(const struct profile *profile, const char *name, uint32_t *metric)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (*metric = 0; *metric < metric_count(profile); ++*metric) {
		if (strcasecmp(name, metric_name(profile, *metric)) == 0 ||
		    strcasecmp(name, metric_title(profile, *metric)) == 0)
			return NULL;
		str_vec_add(&names, metric_name(profile, *metric));
	}
	*metric = METRIC_CPU;
	if (str_eq(name, EVENT_WAIT) || str_eq(name, EVENT_PREEMPTED))
		return err_new(ERR_FAILED,
			       "this result holds no %s; 'sonde collect threading' records waits",
			       name);
	if (str_eq(name, METRIC_DEVICE_NAME))
		return err_new(ERR_FAILED, "this result holds no computing tasks; 'sonde collect "
					   "gpu-offload' records them");
	return nearest_error("metric", name, &names);
}
