#include "host/binary/ranges.h"

#include "host/base/sort.h"

void ranges_sort(struct owned_ranges *ranges)
{
	uint64_t reach = 0;
	VEC_SORT_BY_KEY(ranges);
	VEC_EACH(range, ranges)
		range->reach = reach = MAX(reach, range->end);
}
