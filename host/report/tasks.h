// The list of computing tasks, which `report hotspots` gives when it is grouped by them.
#pragma once

#include "host/report/report.h"

void tasks_table(const struct report_request *request, struct table *table);
