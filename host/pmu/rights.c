#include "host/pmu/rights.h"

#include <inttypes.h>

// Such a user is refused only for lack of a capability, which sudo would not bring.
static bool is_root(struct facts facts)
{
	return facts_number(facts, "agent.uid", 1) == 0;
}

char *rights_denial(struct facts facts)
{
	int64_t paranoid = facts_number(facts, FACTS_SYSCTL "perf_event_paranoid", 2);
	if (paranoid <= 2)
		return str_dup("a security policy on the target refuses perf_event_open; to unlock "
			       "it in a container, add '--cap-add PERFMON'");
	if (is_root(facts))
		return str_format("the target refuses perf_event_open even to root, as a container "
				  "does (kernel.perf_event_paranoid is %" PRId64
				  "); to unlock it, add '--cap-add PERFMON', and run 'sudo sysctl "
				  "kernel.perf_event_paranoid=2' on the container's host",
				  paranoid);
	return str_format("the target refuses perf_event_open to ordinary users "
			  "(kernel.perf_event_paranoid is %" PRId64 "); to unlock it, add -sudo, "
			  "or run 'sudo sysctl kernel.perf_event_paranoid=2' there",
			  paranoid);
}

char *rights_remedy(struct facts facts, int paranoid)
{
	if (is_root(facts))
		return str_format("give the container '--cap-add PERFMON', or run 'sudo sysctl "
				  "kernel.perf_event_paranoid=%d' on its host",
				  paranoid);
	return str_format("add -sudo, log in as root, or run 'sudo sysctl "
			  "kernel.perf_event_paranoid=%d' on the target",
			  paranoid);
}
