#include "host/finalize/sections.h"

void metrics_section(json_t *summary, const struct findings *findings)
{
	(void)summary;
	(void)findings;
}
