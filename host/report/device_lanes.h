// The timeline's tracks of devices: each queue, and below it its longest tasks.
#pragma once

#include "host/report/report.h"
#include "host/report/slices.h"

struct device_lane {
	const struct slices *slices;
	size_t lane;
	enum grouping grouping; // GROUP_QUEUE or GROUP_TASK
};

// All zeros is empty.
struct device_lanes {
	struct slices queues, tasks;
	VEC(struct device_lane) list;
};

// Up to `lanes_max` of each kind, cut as slices_fill() cuts any query for `count_max`. There are
// none if the query is of device time itself.
void device_lanes_find(struct device_lanes *lanes, const struct report_request *request,
		       size_t lanes_max, size_t count_max);
void device_lanes_deinit(struct device_lanes *lanes);

// Appends lines that say which device each queue is on.
void device_lanes_explain(const struct device_lanes *lanes, const struct profile *profile,
			  struct buf *legend);

#define DEVICE_TIME_COLUMN 1 // of a lane's slices

static inline struct subject device_lane_subject(const struct device_lane *lane)
{
	return lane->slices->rows.at[lane->lane].subject;
}
