#include "host/profile/moments.h"

#define RUN_MAX_SECONDS 1e9

uint64_t seconds_get_ns(const json_t *object, const char *key)
{
	double seconds = json_get_number(object, key);
	return seconds > 0 ? (uint64_t)(MIN(seconds, RUN_MAX_SECONDS) * 1e9 + 0.5) : 0;
}

bool moment_get(const struct profile *profile, size_t index, struct moment *moment)
{
	const json_t *marks = json_object_get(profile->summary, "marks");
	const json_t *mark = json_array_get(marks, index);
	if (mark) {
		uint64_t ns = seconds_get_ns(mark, "time_s");
		*moment = (struct moment){ json_get_text(mark, "label"), ns, ns };
		return true;
	}
	const json_t *pause = json_array_get(json_object_get(profile->summary, "pauses"),
					     index - json_array_size(marks));
	*moment = (struct moment){ "paused", seconds_get_ns(pause, "begin_s"),
				   seconds_get_ns(pause, "end_s"), true };
	return pause != NULL;
}
