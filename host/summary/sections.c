#include "host/summary/sections.h"

static const struct section {
	const char *analysis; // NULL for all
	void (*add)(json_t *summary, const struct findings *findings);
} sections[] = {
	{ NULL, metrics_section },
	{ NULL, imported_section },
	{ NULL, hindrance_section },
	{ "threading", threading_section },
	{ "system-overview", system_section },
	{ "gpu-offload", gpu_section },
	{ "gpu-hotspots", gpu_section },
};

void sections_add(json_t *summary, const struct findings *findings)
{
	ARRAY_EACH(section, sections)
		if (!section->analysis ||
		    str_eq(section->analysis, json_get_text(summary, "analysis")))
			section->add(summary, findings);
}
