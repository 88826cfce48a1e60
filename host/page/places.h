// The page's lists of where samples came from, and of what ran on devices.
#pragma once

#include "host/page/names.h"
#include "host/profile/query.h"

// Lists the streams that pass the query and their hosts, before any thread is named.
void places_list(struct names *names, const struct query *query);

// The series of those streams.
json_t *places_series(const struct names *names);

// The subject's place among the variants of tasks, which differ in anything but their times.
uint32_t places_task(struct names *names, struct subject subject);
