#include "host/export/export.h"

#include "host/page/page.h"

const struct report *const exports[] = { &export_folded,  &export_html,
					 &export_svg,	  &export_pprof,
					 &export_firefox, &export_speedscope,
					 &export_sqlite,  NULL };
